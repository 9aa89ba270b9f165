from decoct_cli.main import main

main()

# Without a GPU: docker compose -f docker-compose.yml -f docker-compose.cpu.yml up --detach --build
services:
  worker:
    deploy: !reset null

# On a second machine, with a copy of the server's .env:
# docker compose -f docker-compose.yml -f docker-compose.second.yml up --detach --build worker
services:
  worker:
    depends_on: !reset null
    extra_hosts:
      postgres: ${DECOCT_SERVER:?set it in .env}
      redis: ${DECOCT_SERVER:?set it in .env}
      storage: ${DECOCT_SERVER:?set it in .env}

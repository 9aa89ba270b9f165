# On the server, to let a second machine's workers in. Each service asks for its password, but none encrypts.
# docker compose -f docker-compose.yml -f docker-compose.first.yml up --detach
services:
  postgres:
    ports: ["${DECOCT_SERVER:?set it in .env}:5432:5432"]
  redis:
    ports: ["${DECOCT_SERVER:?set it in .env}:6379:6379"]
  storage:
    ports: ["${DECOCT_SERVER:?set it in .env}:8333:8333"]

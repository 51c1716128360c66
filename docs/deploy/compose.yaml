# Three nodes on one machine. $SECRETS is a folder with the files "token" and "admin": see ../install.md.
name: belfry

x-node: &node
  build:
    context: ../..
    dockerfile: docs/deploy/Dockerfile
    args: {VERSION: "${VERSION:-}"}
  environment:
    BELFRY_PEER_LISTEN: ":8471"
    BELFRY_JOIN: n1:8471,n2:8471,n3:8471
    BELFRY_EXPECT: "3"
    BELFRY_TOKEN_FILE: /run/secrets/token
    BELFRY_ADMIN_TOKEN_FILE: /run/secrets/admin
    BELFRY_BEARER_FILE: /run/secrets/admin # for commands that are run in the container
  secrets: [token, admin]
  restart: unless-stopped
  stop_grace_period: 1m # to hand over what it leads
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  n1:
    <<: *node
    hostname: n1
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["n1:/var/lib/belfry"]
  n2:
    <<: *node
    hostname: n2
    ports: ["127.0.0.1:8480:8470"]
    volumes: ["n2:/var/lib/belfry"]
  n3:
    <<: *node
    hostname: n3
    ports: ["127.0.0.1:8490:8470"]
    volumes: ["n3:/var/lib/belfry"]

volumes:
  n1:
  n2:
  n3:

secrets:
  token:
    file: ${SECRETS:?name the folder with the files token and admin}/token
  admin:
    file: ${SECRETS:?name the folder with the files token and admin}/admin

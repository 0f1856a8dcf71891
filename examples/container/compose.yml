# A broker and two subscribers, without multicast. In this folder, as the user with id 1000:
#   (umask 077; muster keygen > key)
#   docker compose up --detach
#   docker compose run --rm broker publish deploys v1 --expect web-1,web-2 --wait 10s
x-muster: &muster
  build: {context: ../.., dockerfile: examples/container/Dockerfile}
  init: true
  restart: unless-stopped
  secrets: [key]
  environment:
    MUSTER_INTERFACE: eth0
    MUSTER_MULTICAST: 'off'
    MUSTER_PEER: broker,web-1
    MUSTER_KEY_FILE: /run/secrets/key

# A container's host name changes when it is made anew, so each member is given a lasting name.
services:
  broker:
    <<: *muster
    command: broker --name broker --state-dir /home/node
    volumes: [state:/home/node]
  web-1:
    <<: *muster
    command: subscribe deploys --name web-1
  web-2:
    <<: *muster
    command: subscribe deploys --name web-2

secrets:
  key: {file: key}

volumes:
  state:

# docker compose -f deploy/compose.yaml up
# Programs on the host dial 127.0.0.1:9092, and other containers dial sluice:19092.
services:
  sluice:
    build: ..
    environment:
      SLUICE_ALLOW_ANONYMOUS: "true"
      SLUICE_ADVERTISE: 127.0.0.1:9092
      SLUICE_LISTENERS_0_LISTEN: ":19092"
      SLUICE_LISTENERS_0_ADVERTISE: sluice:19092
    ports:
      - 127.0.0.1:9092:9092
      - 127.0.0.1:8081:8081
    volumes:
      - data:/data

  # Stands for your own service: it prints what is written to "greetings".
  reader:
    build: ..
    command: [consume, greetings, --follow, --group, readers]
    environment:
      SLUICE_SERVER: sluice:19092
    healthcheck:
      disable: true
    depends_on:
      sluice:
        condition: service_healthy

volumes:
  data:

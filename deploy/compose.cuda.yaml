# Gives the worker the host's NVIDIA GPUs. To use it, set COMPOSE_FILE=compose.yaml:compose.cuda.yaml in .env.
services:
  worker:
    image: isowarp:cuda
    build: { context: .., dockerfile: deploy/Dockerfile, target: cuda }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

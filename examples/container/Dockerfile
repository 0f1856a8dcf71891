# Build from the root of a checkout: docker build -f examples/container/Dockerfile -t muster .
FROM node:22-slim AS pack
WORKDIR /src
COPY . .
RUN npm ci && npm pack --pack-destination /tmp

FROM node:22-slim
COPY --from=pack /tmp/muster-cli-*.tgz /tmp/
RUN npm install --global /tmp/muster-cli-*.tgz && rm /tmp/muster-cli-*.tgz
USER node
ENTRYPOINT ["muster"]
CMD ["agent"]

FROM node:22-alpine
COPY server.cjs /
CMD ["node", "/server.cjs"]

import type { Extension } from '../extension.ts';

export const openApiRoutes: Extension = {
  route: (request, _, server) =>
    request.path.startsWith('/openapi/')
      ? import('./documents.ts').then(({ openApiReply }) => openApiReply(request, server))
      : undefined,
};

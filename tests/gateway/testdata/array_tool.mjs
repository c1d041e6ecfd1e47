// A server whose tool returns an array, which only the later protocol can describe as it is.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

serveStdio(() => {
  const server = new McpServer({ name: "arrays", version: "1" });
  server.registerTool("numbers", { outputSchema: z.array(z.number()) }, () => ({
    content: [{ type: "text", text: "one and two" }],
    structuredContent: [1, 2],
  }));
  return server;
});

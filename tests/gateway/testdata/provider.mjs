// An authorization server on loopback. It prints its URL, and then a line for each grant.
// The first access token is short-lived, and a refresh token that is used twice ends the sign-in.
import { createServer } from "node:http";
import { generateKeyPairSync } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import Provider from "oidc-provider";

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const key = (type, options) => generateKeyPairSync(type, options).privateKey.export({ format: "jwk" });

const provider = new Provider(issuer, {
  jwks: { keys: [key("rsa", { modulusLength: 2048 }), key("ec", { namedCurve: "P-256" })] },
  enabledJWA: { idTokenSigningAlgValues: ["RS256"] },
  rotateRefreshToken: true,
  ttl: { AccessToken: (ctx) => (ctx.oidc.params.grant_type === "authorization_code" ? 3 : 3600) },
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({
        audience, scope: "db", accessTokenFormat: "jwt", jwt: { sign: { alg: "ES256" } },
      }),
    },
  },
});
provider.use(async (ctx, next) => {
  if (ctx.path === "/token") await sleep(300); // so that refreshes overlap, unless they take turns
  await next();
});
provider.on("grant.success", (ctx) => console.log("granted", ctx.oidc.params.grant_type, ctx.body.access_token, ctx.body.refresh_token));
provider.on("grant.error", (_, error) => console.log("refused", error.error_detail));
provider.on("grant.revoked", () => console.log("revoked"));
server.on("request", provider.callback());
console.log("listening", issuer);

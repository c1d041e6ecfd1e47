// Verifies a grant with jose, and signs variants of it: node jose.mjs TOKEN SEED PUBLIC_KEY
import { CompactSign, importJWK, jwtVerify } from "jose";

const [token, d, x] = process.argv.slice(1);
const jwk = { kty: "OKP", crv: "Ed25519", x };
const options = { algorithms: ["EdDSA"], typ: "knotrust-grant+jwt", subject: "coder", requiredClaims: ["exp", "iat", "jti", "aud", "iss"] };
const { payload, protectedHeader } = await jwtVerify(token, await importJWK(jwk, "EdDSA"), options);

const secret = await importJWK({ ...jwk, d }, "EdDSA");
const encode = (value) => Buffer.from(JSON.stringify(value));
const fresh = { ...payload, jti: "from-jose" };
const sign = (claims, header, key = secret) =>
  new CompactSign(encode({ ...fresh, ...claims })).setProtectedHeader({ ...protectedHeader, ...header }).sign(key);
const [head, , signature] = token.split(".");

console.log(JSON.stringify({
  kid: protectedHeader.kid,
  payload,
  variants: {
    good: await sign(),
    altered: [head, encode({ ...fresh, roles: ["admin"] }).toString("base64url"), signature].join("."),
    expired: await sign({ iat: payload.iat - 7200, exp: payload.iat - 3600 }),
    endless: await sign({ exp: undefined }),
    project: await sign({ aud: "another-project" }),
    typ: await sign({}, { typ: "knotrust-permit+jwt" }),
    hmac: await sign({}, { alg: "HS256" }, Buffer.from(x, "base64url")),
    none: [encode({ ...protectedHeader, alg: "none" }).toString("base64url"), encode(fresh).toString("base64url"), ""].join("."),
    version: await sign({ v: 2 }),
    unknown: await sign({ only_on_tuesdays: true }),
    short: token.slice(0, 60),
  },
}));

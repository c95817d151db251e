// The certified oidc-provider, on loopback. Its development pages take any name and password.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { createRequire } from "node:module";

const [packages, certificate, port, clients] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${packages}/`).resolve("oidc-provider"));
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const manyGroups = Array.from({ length: 300 }, (_, index) => `a-group-with-a-long-name-${index}`);

const provider = new Provider(`https://127.0.0.1:${port}`, {
  clients: JSON.parse(clients),
  jwks: { keys: [key] },
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  conformIdTokenClaims: false,
  features: { revocation: { enabled: true } },
  pkce: { required: () => true },
  rotateRefreshToken: true,
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({
      sub: name,
      email: `${name}@example.com`,
      email_verified: true,
      groups: name === "many-groups" ? manyGroups : ["team-a"],
    }),
  }),
});
const pem = readFileSync(certificate);
createServer({ key: pem, cert: pem, maxHeaderSize: 65536 }, provider.callback()).listen(port, "127.0.0.1");

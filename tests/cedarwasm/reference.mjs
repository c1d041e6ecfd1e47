// Answers questions on standard input with Cedar's reference implementation.
import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import * as cedar from "@cedar-policy/cedar-wasm/nodejs";

// Node 20 can crash when it deoptimises a call into WebAssembly that it has inlined.
setFlagsFromString("--no-turbo-inline-js-wasm-calls");

const { schema, policies = {}, requests = [], validate = [] } = JSON.parse(readFileSync(0, "utf8"));
const must = (answer) => {
  if (answer.type !== "success") throw new Error(JSON.stringify(answer.errors));
  return answer;
};
must(cedar.preparseSchema("schema", schema));
must(cedar.preparsePolicySet("policies", { staticPolicies: policies }));

// Each request and its entities must also conform to the schema.
const decisions = requests.map((request) => {
  const { response } = must(
    cedar.statefulIsAuthorized({ ...request, preparsedSchemaName: "schema", preparsedPolicySetId: "policies", validateRequest: true }),
  );
  return { Allow: response.decision === "allow", Policies: response.diagnostics.reason.sort(), Errors: response.diagnostics.errors.length };
});

const problems = validate.map(() => "");
const parsed = {};
validate.forEach((text, i) => {
  const answer = cedar.checkParsePolicySet({ staticPolicies: text });
  if (answer.type === "success") parsed[i] = text;
  else problems[i] = answer.errors[0].message;
});
const validation = must(cedar.validate({ schema, policies: { staticPolicies: parsed }, validationSettings: { mode: "strict" } }));
for (const { policyId, error } of validation.validationErrors) problems[policyId] = error.message;

console.log(JSON.stringify({ decisions, problems, schema: must(cedar.schemaToText(schema)).text }));

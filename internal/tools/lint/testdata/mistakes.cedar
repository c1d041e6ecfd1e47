// Each paragraph is linted by itself. A comment with ^ says that the rule is
// reported at that column of the line above, with those words; nothing else may be.

permit (principal, action == Action::"net.fetch", resource)
when { resource.port = 443 };
//                   ^ syntax: compare with ==
forbid (principal, action, resource) when { principal.aproved };
//                                                    ^ unknown-attribute: did you mean "approved"?

@id("a") permit (principal, action == Action::"net.fetch", resource);
  @id("a") permit (principal, action == Action::"git.push", resource);
//^ duplicate-id: already used at policies/p.cedar:1

forbid (principal, action == Action::"billing/refund", resource)
when {
  context.input.amount > 10 &&
  context.input.amount == "500" &&
//              ^ type: Long and String are not compatible
  context.input.fee > 3 &&
//              ^ type: x.lessThan(decimal("1.5"))
  context.input.currency in ["EUR"] &&
//              ^ type: [a, b].contains(x)
  context.input.amount
//              ^ type: expected Bool
};

permit (principal, action, resource)
when { principal.getTag("team").contains("ops") };
//     ^ type: test hasTag first

permit (principal in Role::"code_writter", action, resource)
//                   ^ unknown-role: did you mean "code_writer"?
when { principal in Role::"support" || principal in Role::"zzzzzzzzzz" }
//                                                  ^ unknown-role: there are: admin, code_writer
unless { resource in [Label::"generated", Label::"secrets"] };
//                                        ^ unknown-label: did you mean "secret"?

forbid (principal, action in [Action::"repo.read.files", Action::"repo.write.file"], resource);
//                                                       ^ unknown-action: did you mean "repo.write.files"?
forbid (principal, action == Action::"refund", resource);
//                           ^ unknown-action: did you mean "billing/refund"?
forbid (principal, action == Action::"billing/*", resource);
//                           ^ unknown-action: no wildcards
forbid (principal, action == Action::"tools.other", resource);
//                           ^ unknown-action: unknown action
forbid (principal, action, resource) when { context.history.actions.contains("secret.read") };
//                                                                           ^ unknown-action: did you mean "secrets.read"?

forbid (principal, action == Action::"billing/refnud", resource);
//                           ^ unknown-tool: did you mean "refund"?
forbid (principal, action, resource) when { context.tool == Tool::"filesystem/wirte_file" };
//                                                          ^ unknown-tool: did you mean "write_file"?

forbid (principal, action, resource in Folder::"src");
//                                     ^ unknown-entity: unknown entity type Folder
forbid (principal, action, resource is Comand);
//                                  ^ unknown-entity: did you mean "Command"?
permit (principal, action, resource) when { principal.granted_by.contains(Issuer::"locl") };
//                                                                        ^ unknown-entity: did you mean "local"?

forbid (principal, action == Action::"billing/refund", resource)
when { context.input.amout > 5 }
//                   ^ unknown-argument: did you mean "amount"?
when { context.input has notes && context.input.notes == "" }
//                       ^ unknown-argument: did you mean "note"?
//                                              ^ unknown-argument: did you mean "note"?
when { context.input has opts.froce };
//                            ^ unknown-argument: billing/refund has no argument "opts.froce"; did you mean "force"?

forbid (principal, action in Action::"tools.call", resource in Server::"billing")
when { context.input has "forse" };
//                       ^ unknown-argument: did you mean "force"?

forbid (principal, action == Action::"repo.write.files", resource)
when { resource has nmae || context has input };
//                  ^ unknown-attribute: did you mean "name"?
//                                      ^ unknown-attribute: only a tool's own request

forbid (principal, action, resource) when { resource.program == "rm" };
//                                                   ^ unknown-attribute: narrow the scope

forbid (principal, action == Action::"billing/refund", resource)
when { context.input has note && context.input.note == "a" ||
       context.input.note == "b" };
//                   ^ unguarded-argument: test `context.input has note` first

forbid (principal, action in Action::"tools.call", resource == Tool::"billing/refund")
when { context.input.amount > 5 };
//                   ^ unguarded-argument: name the tool's action in the scope

forbid (principal, action == Action::"repo.write.files", resource in Path::"./src/")
//                                                                   ^ impossible-id: did you mean "src"?
when {
  resource in Path::"src/**" ||
//            ^ impossible-id: no glob
  resource in Path::"~/.ssh" ||
//            ^ impossible-id: home folder
  resource in Path::"../other" ||
//            ^ impossible-id: is absolute
  resource in Path::"/project/docs" ||
//            ^ impossible-id: did you mean "docs"?
  resource in Path::"src\\gen" ||
//            ^ impossible-id: did you mean "src/gen"?
  resource.path == "./go.mod"
//                 ^ impossible-id: did you mean "go.mod"?
};

forbid (principal, action == Action::"net.fetch", resource)
when {
  resource in Domain::"https://Example.org/" ||
//            ^ impossible-id: did you mean "example.org"?
  resource in Domain::"*.example.org" ||
//            ^ impossible-id: did you mean "example.org"?
  resource == Url::"https://example.org"
//            ^ impossible-id: scheme://host:port/path
};
forbid (principal, action, resource == Repo::"acme/shop");
//                                     ^ impossible-id: host/owner/name
forbid (principal, action, resource == Tool::"refund");
//                                     ^ impossible-id: did you mean "billing/refund"?

  forbid (principal, action == Action::"shell.run", resource);
//^ never-applies: is a group
  forbid (principal == Role::"admin", action, resource);
//^ never-applies: write principal in Role::"admin"
  forbid (principal, action, resource == Label::"secret");
//^ never-applies: write resource in Label::"secret"
  forbid (principal, action == Action::"net.fetch", resource in Path::"src");
//^ never-applies: the resource a Url
  forbid (principal, action == Action::"billing/refund", resource in Server::"filesystem");
//^ never-applies: no request satisfies
forbid (principal, action == Action::"filesystem/write_file", resource)
when { principal.approved && resource in Label::"secret" };
//                           ^ never-applies: where the resource is a Tool
forbid (principal, action == Action::"shell.run.other", resource)
when { resource.program == "rm" && resource.program == "dd" };
//                                          ^ never-applies: did you mean ||?
forbid (principal, action == Action::"billing/refund", resource)
when { context.input.amount > 9 } unless { context.input.amount >= 5 };
//                                                       ^ never-applies: contradicts
forbid (principal, action, resource) when { principal.approved } unless { principal.approved };
//                                                                                  ^ never-applies: contradicts

permit (principal, action in Action::"shell.run", resource) when { ["deploy", "tests"].contains(resource.class) };
//                                                                            ^ unknown-class: did you mean "test"?

forbid (principal, action == Action::"crm/delete", resource)
//                           ^ unpinned-tool: knotrust pin --name crm
when { context.input.count > 5 && context.input.opts.hard && context.input.ids.contains(1) && context.input.fee.lessThan(decimal("1.0")) }
unless { principal in Role::"admn" }
//                    ^ unknown-role: did you mean "admin"?
unless { context.input.count like "1*" };
//                                ^ type: expected String but saw Long

forbid (principal, action in [Action::"filesystem/read_file", Action::"billing/refund"], resource in Server::"billing")
when { context.input.amount > 5 };
//                   ^ unguarded-argument: also checked against filesystem/read_file

forbid (principal, action == Action::"filesystem/edit_file", resource)
unless { context.input has dryRun && context.input.dryRun };
//                         ^ unpinned-tool: its arguments cannot be checked
forbid (principal, action, resource in Server::"biling");
//                                     ^ unpinned-tool: did you mean the server "billing"?
forbid (principal, action in Action::"tools.call", resource) when { context.input has forse };
//                                                                                    ^ unpinned-tool: did you mean "force"?

forbid (principal, action == Action::"billing/refund", resource)
when { context.input.id == 7 }
//                   ^ untyped-argument: no single type
when { context.input has meta.team && context.input.meta.team == "ops" };
//                                                       ^ untyped-argument: no single type

forbid (principal, action == Action::"repo.read.files", resource) when { resource.path like "src/*" };
//                                                                                          ^ like-on-path: resource in Path
permit (principal, action == Action::"billing/export", resource) when { context.input.path like "out/*" };
//                                                                                              ^ like-on-path: as the agent wrote it

@id("wide") forbid (principal, action in [Action::"repo.read.files", Action::"repo.write.files"], resource in Path::"db");
  permit (principal in Role::"admin", action == Action::"repo.write.files", resource) when { resource in Path::"db/seeds" };
//^ shadowed: the forbid "wide"
@id("first") permit (principal, action == Action::"net.fetch", resource) when { resource.port == 443 };
  permit (principal, action == Action::"net.fetch", resource) when { resource.port == 443 };
//^ shadowed: "first"
  forbid (principal, action == Action::"billing/refund", resource) when { principal.granted && context.input.amount > 1 };
//^ shadowed: "tools"
@id("tools") forbid (principal, action in Action::"tools.call", resource) when { principal.granted };

@id("all")
  permit (principal, action, resource);
//^ blanket-permit: everything

  permit (principal is Agent, action in Action::"tools.call", resource) when { true };
//^ blanket-permit: every tool

  @advise("Ask first.")
//^ unknown-annotation: did you mean @advice?
  @lint_ignore("blanket-permit, shadow")
//^ unknown-annotation: did you mean "shadowed"?
permit (principal, action, resource);

// An annotation silences one rule for one policy.
@lint_ignore("like-on-path")
forbid (principal in Role::"admn", action == Action::"repo.read.files", resource) when { resource.path like "a*" };
//                   ^ unknown-role: admin
forbid (principal, action == Action::"repo.read.files", resource) when { resource.path like "b*" };
//                                                                                          ^ like-on-path: like

// All of these are right.
@owner("payments")
permit (principal in Role::"support", action == Action::"billing/refund", resource)
when { context.input has note }
when { context.input.note like "ticket*" && context.input.currency == "EUR" && context.input.fee.lessThan(decimal("1.5")) }
unless { context.input has opts.force && context.input.opts.force };
forbid (principal, action in Action::"tools.call", resource) when { context.input has force && context.input.force };
forbid (principal, action, resource) when { context has input.depth && context.input.depth > 3 };
forbid (principal, action, resource) when { action == Action::"billing/refund" && context.input.amount > 1000 };
forbid (principal, action, resource) when { if resource is Command then resource.program == "dd" else resource has host && resource.host == "a" };
forbid (principal, action, resource is Path in Path::"/etc") when { resource.name like "*.pem" || resource in Path::"app/[id]" };
forbid (principal, action, resource) when { context.tool in Server::"filesystem" && context.history.count > 100 };
forbid (principal, action == Action::"filesystem/move_file", resource) unless { principal.approved };
forbid (principal, action == Action::"net.fetch", resource in Domain::"example.org") when { resource.path like "/admin/*" };
permit (principal, action == Action::"git.push", resource == Repo::"github.com/acme/shop")
when { principal.hasTag("team") && principal.getTag("team").contains("ops") && context.now < datetime("2030-01-01") };

// What the policies must never allow. `knotrust prove claims/starter.cedar`
// checks each claim against every possible request. Claims decide nothing.

@id("nobody-writes-protected-paths")
forbid (principal, action == Action::"repo.write.files", resource)
when { resource in [Label::"protected", Label::"secret"] };

@id("only-admin-merges")
forbid (principal, action == Action::"github.merge_pr", resource)
unless { principal in Role::"admin" };

@id("secrets-need-the-role-or-a-grant")
forbid (principal, action == Action::"secrets.read", resource)
unless { principal in Role::"secrets_reader" || principal.granted };

@id("writing-needs-the-role-or-a-grant")
forbid (principal, action == Action::"repo.write.files", resource)
unless { principal in Role::"code_writer" || principal.granted };

@id("other-paths-are-written-only-with-consent")
forbid (principal, action == Action::"repo.write.files", resource)
unless { resource in Label::"writable" || principal.approved || principal.granted };

@id("the-outside-is-read-only-with-consent")
forbid (principal, action == Action::"repo.read.files", resource)
unless { resource in Path::"." || principal.approved || principal.granted };

@id("pull-requests-need-a-grant")
forbid (principal, action == Action::"github.create_pr", resource)
unless { principal.approved_task_ids.contains(context.task_id) || principal.granted };

@id("nothing-is-sent-unseen-after-a-secret")
forbid (
  principal,
  action in [
    Action::"net.fetch", Action::"shell.run.networked_command", Action::"shell.run.other",
    Action::"git.push", Action::"github.create_pr", Action::"remote.write"
  ],
  resource
)
when { context.history.actions.contains("secrets.read") }
unless { principal.approved };

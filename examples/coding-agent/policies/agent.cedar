// An agent that edits, tests and commits, reads two documentation sites, and
// publishes to one organisation once its task is approved.

@id("call-mapped-tools")
permit (principal, action in Action::"tools.call", resource)
when { resource.mapped || principal.approved };

@id("read-workspace")
permit (principal, action == Action::"repo.read.files", resource in Path::".");

@id("write-sources")
permit (principal in Role::"code_writer", action == Action::"repo.write.files", resource)
when { resource in Label::"writable" || principal.approved };

@id("review-migrations")
@advice("A migration cannot be undone in production, so a person reads each one.")
forbid (principal, action == Action::"repo.write.files", resource in Label::"migrations")
unless { principal.approved };

@id("never-write-protected")
forbid (principal, action == Action::"repo.write.files", resource)
when { resource in [Label::"protected", Label::"secret"] };

@id("run-local-commands")
permit (principal, action == Action::"shell.run.local", resource)
when {
  ["inspect", "files"].contains(resource.class) ||
  (resource.class == "vcs" && principal in Role::"code_writer")
};

@id("run-tests")
permit (principal in Role::"test_runner", action == Action::"shell.run.tests", resource);

@id("ask-before-other-commands")
permit (principal, action in [Action::"shell.run.other", Action::"shell.run.networked_command"], resource)
when { principal.approved };

@id("read-documentation")
permit (principal, action == Action::"net.fetch", resource)
when { (resource.scheme == "https" && resource in [Domain::"go.dev", Domain::"docs.python.org"]) || principal.approved };

@id("publish-one-task")
permit (principal, action in [Action::"git.push", Action::"github.create_pr"], resource)
when { resource.host == "github.com" && resource.owner == "example" && principal.approved_task_ids.contains(context.task_id) };

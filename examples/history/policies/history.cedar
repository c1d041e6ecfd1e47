// An agent that may read secrets, and may send, but not the first and then the
// second in one task, whichever servers or hosts the two calls go through.

@id("call-mapped-tools")
permit (principal, action in Action::"tools.call", resource)
when { resource.mapped };

@id("read-workspace-and-secrets")
permit (principal, action in [Action::"repo.read.files", Action::"secrets.read"], resource in Path::".");

@id("look-around")
permit (principal, action == Action::"shell.run.local", resource)
when { resource.class == "inspect" };

@id("use-the-network")
permit (
  principal,
  action in [Action::"remote.read", Action::"remote.write", Action::"net.fetch", Action::"shell.run.networked_command"],
  resource
);

// remote.read is here too: a search query also leaves the machine.
@id("no-sending-after-a-secret")
@reason("secret_was_read")
@advice("Start a new task, with a fresh conversation, to use the network again.")
forbid (
  principal,
  action in [Action::"remote.read", Action::"remote.write", Action::"net.fetch", Action::"shell.run.networked_command"],
  resource
)
when { context.history.actions.contains("secrets.read") };

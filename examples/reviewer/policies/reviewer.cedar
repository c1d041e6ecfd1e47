// An agent that reads the workspace and one repository on GitHub, and changes
// nothing. No policy mentions principal.approved, so nothing ever asks.

@id("call-mapped-tools")
permit (principal, action in Action::"tools.call", resource)
when { resource.mapped };

// A secret also needs secrets.read, which nothing here permits.
@id("read-workspace")
permit (principal, action == Action::"repo.read.files", resource in Path::".");

@id("look-around")
permit (principal, action == Action::"shell.run.local", resource)
when { resource.class == "inspect" };

@id("read-the-repository")
permit (principal, action == Action::"remote.read", resource == Repo::"github.com/example/app");

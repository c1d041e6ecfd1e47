@id("only-our-sites")
forbid (principal, action == Action::"net.fetch", resource)
unless { resource in [Domain::"example.org", Domain::"example.com"] };

@id("no-file-is-uploaded")
forbid (principal, action == Action::"repo.read.files", resource);

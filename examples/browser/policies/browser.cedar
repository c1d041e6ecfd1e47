// An agent that opens pages on two domains, and asks before it clicks or types.
//
// knotrust judges the addresses that the agent names. It does not see redirects,
// or what a page loads; bound those in the browser or with a proxy.

@id("call-mapped-tools")
permit (principal, action in Action::"tools.call", resource in Server::"playwright")
when { resource.mapped };

// A domain holds its subdomains.
@id("open-our-sites")
permit (principal, action == Action::"net.fetch", resource)
when { resource.scheme == "https" && resource in [Domain::"example.org", Domain::"docs.example.com"] };

@id("stay-out-of-admin")
@advice("The admin site is for people.")
forbid (principal, action == Action::"net.fetch", resource in Domain::"admin.example.org");

@id("look-at-pages")
permit (principal, action == Action::"remote.read", resource == Server::"playwright");

// A click can follow a link to anywhere.
@id("ask-before-input")
permit (principal, action == Action::"remote.write", resource == Server::"playwright")
when { principal.approved };

@id("no-scripts")
@advice("A script in the page could reach any site.")
forbid (principal, action == Action::"playwright/browser_evaluate", resource);

@id("save-screenshots")
permit (principal, action == Action::"repo.write.files", resource in Label::"writable");

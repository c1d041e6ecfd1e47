package sandbox

// IsCredential reports whether the sandbox takes a variable for a credential.
func IsCredential(name, value string) bool { return isCredential(name, value) }

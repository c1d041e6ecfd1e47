package config

// Serve is the [serve] table, which sets up the gateway.
type Serve struct{}

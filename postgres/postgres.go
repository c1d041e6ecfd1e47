// Package postgres lets a gate keep its log in PostgreSQL, as the key "store"
// of knotrust.toml asks. Import it for its side effect:
//
//	import _ "github.com/knotrust/knotrust/postgres"
//
// A program without that import does not link the database's driver.
package postgres

import _ "github.com/knotrust/knotrust/internal/store/postgres" // registers itself

package main

import _ "github.com/knotrust/knotrust/postgres" // for the key "store"

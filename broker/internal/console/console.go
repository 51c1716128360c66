// Package console serves the web console.
package console

import "github.com/gorilla/mux"

// Route adds its files to router.
func Route(*mux.Router) {}

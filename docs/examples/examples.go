// Package examples has the workflows that "belfry demo" runs.
//
// It is Belfry's own, and no part of the offered API.
package examples

import "embed"

// Files has a folder for each, with its process, its WSDL, its settings and perhaps its SLA.
//
//go:embed route loan
var Files embed.FS

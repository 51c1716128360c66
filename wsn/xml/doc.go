// Package xml is a strict, namespace-aware scanner of XML 1.0 that returns byte
// ranges. It is Belfry's own, and no part of the offered API.
//
// It is written by hand because encoding/xml costs more than the HTTP request
// that carries a message, accepts ill-formed documents and loses the namespace
// declarations that an element inherits, while the faster libraries check
// almost nothing.
//
// A DOCTYPE is refused, as SOAP demands, so no entity can expand and nothing is
// ever fetched.
package xml

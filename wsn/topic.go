package wsn

// Topic names one topic by its path, with namespaces in braces and never by
// prefix: "orders/created" or "{urn:shop}orders/created". A step stays in its
// parent's namespace unless it names another: "{urn:a}Device/{urn:b}IO/Port".
type Topic string

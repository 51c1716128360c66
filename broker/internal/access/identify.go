package access

import "net/http"

// Identify gives every request its owner.
func Identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(WithOwner(r.Context(), Anonymous)))
	})
}

package access

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/hex"
)

const iterations = 210_000

// passwordHash is of PBKDF2 with SHA-512.
type passwordHash struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	Key        []byte `json:"key"`
}

func hashPassword(password string, salt []byte, iterations int) *passwordHash {
	key, _ := pbkdf2.Key(sha512.New, password, salt, iterations, sha256.Size) // or it matches nothing
	return &passwordHash{salt, iterations, key}
}

func (h *passwordHash) matches(password string) bool {
	return len(h.Key) > 0 && subtle.ConstantTimeCompare(hashPassword(password, h.Salt, h.Iterations).Key, h.Key) == 1
}

func hashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

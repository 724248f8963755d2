package account

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"runtime"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"fountain/internal/fault"
)

const (
	minPasswordRunes = 8
	maxPasswordBytes = 1024

	// OWASP's minimum for Argon2id. Each hash records its own, so they can rise.
	hashMemoryKiB = 19 << 10
	hashPasses    = 2
	hashBytes     = 32
	hashParams    = "m=%d,t=%d,p=1"
)

// hashSlots keeps a flood of sign-ins from taking all the memory and cores.
var hashSlots = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

func checkPassword(problems fault.Fields, field, password string) {
	switch {
	case utf8.RuneCountInString(password) < minPasswordRunes:
		problems.Add(field, fmt.Sprintf("must be at least %d characters", minPasswordRunes))
	case len(password) > maxPasswordBytes:
		problems.Add(field, fmt.Sprintf("should be at most %d bytes", maxPasswordBytes))
	}
}

// hashNewPassword checks a password that is being chosen, and returns its hash in PHC form.
func hashNewPassword(ctx context.Context, problems fault.Fields, field, password string) (string, error) {
	if checkPassword(problems, field, password); len(problems) > 0 {
		return "", problems
	}
	salt := make([]byte, 16)
	rand.Read(salt)
	key, err := derive(ctx, password, salt, hashMemoryKiB, hashPasses)
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf("$argon2id$v=19$"+hashParams+"$%s$%s", hashMemoryKiB, hashPasses, encode(salt), encode(key)), err
}

// passwordMatches takes as long when hash is empty, which matches nothing.
func passwordMatches(ctx context.Context, hash, password string) (bool, error) {
	var memory, passes uint32 = hashMemoryKiB, hashPasses
	var salt, want []byte
	if parts := strings.Split(hash, "$"); len(parts) == 6 {
		// A damaged hash leaves want empty.
		_, _ = fmt.Sscanf(parts[3], hashParams, &memory, &passes)
		salt, _ = base64.RawStdEncoding.DecodeString(parts[4])
		want, _ = base64.RawStdEncoding.DecodeString(parts[5])
	}
	got, err := derive(ctx, password, salt, memory, passes)
	return err == nil && subtle.ConstantTimeCompare(got, want) == 1, err
}

func derive(ctx context.Context, password string, salt []byte, memory, passes uint32) ([]byte, error) {
	select {
	case hashSlots <- struct{}{}:
		defer func() { <-hashSlots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// Keyboards differ in how they compose an accented letter.
	return argon2.IDKey(norm.NFC.Bytes([]byte(password)), salt, passes, memory, 1, hashBytes), nil
}

package account

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Providers lists the kinds of inference credential.
var Providers = []string{client.AnthropicAPIKey, client.ClaudeCodeOAuthToken, client.OpenAIAPIKey, client.GeminiAPIKey}

const maxCredentialBytes = 8 << 10

func invalidCredential(reason, format string, args ...any) *fault.Error {
	return fault.New(fault.Invalid, "invalid", format, args...).With("reason", reason)
}

func checkProvider(provider string) error {
	if !slices.Contains(Providers, provider) {
		return invalidCredential("unknown_provider", "The provider must be one of: %s.", strings.Join(Providers, ", "))
	}
	return nil
}

// CleanCredential trims a pasted credential, and refuses one that no header could carry.
func CleanCredential(provider, value string) (string, error) {
	value = strings.TrimSpace(value)
	switch {
	case checkProvider(provider) != nil:
		return "", checkProvider(provider)
	case value == "":
		return "", invalidCredential("empty_value", "The credential's value is blank.")
	case len(value) > maxCredentialBytes || strings.ContainsFunc(value, unicode.IsControl):
		return "", invalidCredential("invalid", "A credential is one line of at most %d bytes. Paste it again.", maxCredentialBytes)
	}
	return value, nil
}

// SetInferenceCredential stores a credential, without asking its provider.
func (s *Service) SetInferenceCredential(ctx context.Context, tx *store.Tx, userID, provider, value string) error {
	value, err := CleanCredential(provider, value)
	if err != nil {
		return err
	}
	cipher, err := s.keyring.Cipher(ctx, tx.Queries, userID)
	if err != nil {
		return err
	}
	err = tx.PutInferenceCredential(ctx, db.PutInferenceCredentialParams{
		UserID: userID, Provider: provider, Sealed: cipher.Seal([]byte(value), credentialLabel(provider)), UpdatedAt: db.Now(),
	})
	if err != nil {
		return err
	}
	return s.credentialChanged(ctx, tx, userID, provider, "write")
}

// DeleteInferenceCredential clears a credential, whether or not it was set.
func (s *Service) DeleteInferenceCredential(ctx context.Context, tx *store.Tx, userID, provider string) error {
	if err := checkProvider(provider); err != nil {
		return err
	}
	deleted, err := tx.DeleteInferenceCredential(ctx, db.DeleteInferenceCredentialParams{UserID: userID, Provider: provider})
	if err != nil || deleted == 0 {
		return err
	}
	return s.credentialChanged(ctx, tx, userID, provider, "delete")
}

// InferenceCredentials opens the account's credentials, by provider.
func (s *Service) InferenceCredentials(ctx context.Context, q *db.Queries, userID string) (map[string]string, error) {
	rows, err := q.ListInferenceCredentials(ctx, userID)
	if err != nil {
		return nil, err
	}
	cipher, err := s.keyring.Cipher(ctx, q, userID)
	if err != nil {
		return nil, err
	}
	values := make(map[string]string, len(rows))
	for _, row := range rows {
		plain, err := cipher.Open(row.Sealed, credentialLabel(row.Provider))
		if err != nil {
			return nil, err
		}
		values[row.Provider] = string(plain)
	}
	return values, nil
}

func (s *Service) credentialChanged(ctx context.Context, tx *store.Tx, userID, provider, verb string) error {
	if err := s.OnCredentialChange.Run(ctx, tx, userID, provider); err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Entry{
		UserID: userID, Action: "inference_credential." + verb,
		ResourceType: "inference_credential", Metadata: map[string]any{"provider": provider},
	})
}

func credentialLabel(provider string) string { return "inference credential " + provider }

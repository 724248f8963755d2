package conversation

import (
	"context"
	"slices"

	"fountain/internal/account"
	"fountain/internal/redact"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// keptSecrets bounds the values that are remembered beyond those now in use.
const keptSecrets = 500

// seal and unseal keep a value under the tenant's key, for one purpose and one conversation.
func (e *Engine) seal(ctx context.Context, q *db.Queries, userID, label string, value any) ([]byte, error) {
	cipher, err := e.Keyring.Cipher(ctx, q, userID)
	if err != nil {
		return nil, err
	}
	return cipher.Seal([]byte(encode(value)), label), nil
}

func unseal[T any](ctx context.Context, e *Engine, q *db.Queries, userID, label string, sealed []byte) (value T, err error) {
	cipher, err := e.Keyring.Cipher(ctx, q, userID)
	if err != nil {
		return value, err
	}
	plain, err := cipher.Open(sealed, label)
	if err != nil {
		return value, err
	}
	return decode[T](string(plain))
}

// knownSecrets returns every secret that a conversation's adapters were given, oldest first.
func (e *Engine) knownSecrets(ctx context.Context, q *db.Queries, userID, id string) ([]string, error) {
	sealed, err := store.IgnoreNoRows(q.GetConversationSecrets(ctx, db.GetConversationSecretsParams{UserID: userID, ConversationID: id}))
	if err != nil || sealed == nil {
		return nil, err
	}
	return unseal[[]string](ctx, e, q, userID, "secrets:"+id, sealed)
}

// rememberSecrets adds values to the conversation's known secrets, and returns them all.
func (r *record) rememberSecrets(values []string) ([]string, error) {
	known, err := r.engine.knownSecrets(r.ctx, r.tx.Queries, r.UserID, r.ID)
	if err != nil || containsAll(known, values) {
		return known, err
	}
	known = slices.DeleteFunc(known, func(old string) bool { return slices.Contains(values, old) })
	known = append(known[max(0, len(known)-keptSecrets):], values...)
	sealed, err := r.engine.seal(r.ctx, r.tx.Queries, r.UserID, "secrets:"+r.ID, known)
	if err != nil {
		return nil, err
	}
	return known, r.tx.SaveConversationSecrets(r.ctx, db.SaveConversationSecretsParams{UserID: r.UserID, ConversationID: r.ID, Secrets: sealed})
}

func containsAll(known, values []string) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return len(value) >= redact.MinLength && !slices.Contains(known, value) })
}

// secretsOf is knownSecrets, with the conversation's token.
func (e *Engine) secretsOf(ctx context.Context, q *db.Queries, userID, id string) ([]string, error) {
	known, err := e.knownSecrets(ctx, q, userID, id)
	if err != nil {
		return nil, err
	}
	state, err := e.loadState(ctx, q, userID, id)
	if state != nil {
		known = append(known, state.Token)
	}
	return known, err
}

// HideAuthorsSecrets redacts what an agent writes to another conversation.
func (e *Engine) HideAuthorsSecrets(ctx context.Context, q *db.Queries, who account.Principal, texts ...*string) error {
	if !who.IsSandbox() {
		return nil
	}
	known, err := e.secretsOf(ctx, q, who.UserID, who.ConversationID)
	if err != nil {
		return err
	}
	secrets := redact.New(known)
	for _, text := range texts {
		*text = secrets.Mask(*text)
	}
	return nil
}

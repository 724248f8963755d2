package vault

import (
	"context"
	"fmt"
	"time"

	"fountain/internal/mail"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// MailExpiries tells owners of the secrets that expire within notice, once for each date.
func MailExpiries(ctx context.Context, s *store.Store, mailer *mail.Mailer, notice time.Duration) error {
	if notice == 0 || !mailer.Enabled() {
		return nil
	}
	expiring, err := s.Read().ListExpiringSecrets(ctx, db.Now().Add(notice))
	for i := 0; i < len(expiring) && err == nil; i++ {
		secret := expiring[i]
		err = s.Write(ctx, secret.UserID, func(tx *store.Tx) error {
			marked, err := tx.MarkExpiryNotified(ctx, db.MarkExpiryNotifiedParams{UserID: secret.UserID, ID: secret.ID, ExpiresAt: secret.ExpiresAt})
			if err != nil || marked == 0 {
				return err
			}
			date := secret.ExpiresAt.Time().Format(time.DateOnly)
			return mailer.SendLater(ctx, tx, mail.Message{
				To: secret.Email, Subject: fmt.Sprintf("%s in the vault %s expires on %s", secret.Key, secret.VaultName, date),
				Text: fmt.Sprintf("The secret %s in your vault %q expires on %s (UTC). Agents will still be given it afterwards, so store a new value before then.\n",
					secret.Key, secret.VaultName, date),
			})
		})
	}
	return err
}

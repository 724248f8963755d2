package oauth

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	deviceLifetime = 15 * time.Minute
	pollInterval   = 5 * time.Second
	// userCodeLetters has no vowels, so that a code spells no word (RFC 8628, 6.1).
	userCodeLetters = "BCDFGHJKLMNPQRSTVWXZ"
	userCodeLength  = 8
)

// StartDevice begins a terminal's sign-in.
func (s *Service) StartDevice(ctx context.Context) (client.DeviceGrant, error) {
	var userCode string
	for len(userCode) < userCodeLength {
		userCode += keepCodeLetters(rand.Text())
	}
	userCode = userCode[:userCodeLength]
	shown := userCode[:userCodeLength/2] + "-" + userCode[userCodeLength/2:]
	grant := client.DeviceGrant{
		DeviceCode: rand.Text(), UserCode: shown,
		VerificationURI: s.publicURL + "/device", VerificationURIComplete: s.publicURL + "/device?user_code=" + shown,
		ExpiresIn: int(deviceLifetime.Seconds()), Interval: int(pollInterval.Seconds()),
	}
	return grant, s.store.Write(ctx, "", func(tx *store.Tx) error {
		return tx.InsertDeviceGrant(ctx, db.InsertDeviceGrantParams{
			Hash: account.HashToken(grant.DeviceCode), UserCode: userCode, ExpiresAt: db.Now().Add(deviceLifetime),
		})
	})
}

func keepCodeLetters(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(userCodeLetters, r) {
			return r
		}
		return -1
	}, strings.ToUpper(text))
}

// DecideDevice records a person's answer for the code that they typed.
func (s *Service) DecideDevice(ctx context.Context, userID, typed string, approved bool) error {
	return s.store.Write(ctx, userID, func(tx *store.Tx) error {
		decided, err := tx.DecideDeviceGrant(ctx, db.DecideDeviceGrantParams{UserCode: keepCodeLetters(typed), UserID: &userID, Approved: approved, ExpiresAt: db.Now()})
		switch {
		case err == nil && decided == 0:
			return fault.New(fault.Invalid, "invalid_code", "That code is wrong, used or expired. Check it against your terminal.")
		case err != nil || !approved:
			return err
		}
		return recordGrant(ctx, tx, userID, "device")
	})
}

// PollDevice returns the terminal's key, once, after a person has approved it.
func (s *Service) PollDevice(ctx context.Context, deviceCode string) (key client.LoginKey, err error) {
	grant, err := s.store.Read().GetDeviceGrant(ctx, account.HashToken(deviceCode))
	switch {
	case store.IsNoRows(err):
		return key, errInvalidGrant
	case err != nil:
		return key, err
	case grant.ExpiresAt <= db.Now():
		return key, fault.New(fault.BadRequest, "expired_token", "Nobody approved the sign-in in time. Start again.")
	case grant.UserID == nil:
		return key, s.stillPending(ctx, grant)
	case !grant.Approved:
		return key, fault.New(fault.BadRequest, "access_denied", "The sign-in was denied.")
	}
	err = s.store.Write(ctx, *grant.UserID, func(tx *store.Tx) error {
		if deleted, err := tx.DeleteDeviceGrant(ctx, grant.Hash); err != nil {
			return err
		} else if deleted == 0 {
			return errInvalidGrant
		}
		key, err = s.accounts.IssueLoginKey(ctx, tx, *grant.UserID)
		return err
	})
	return key, err
}

func (s *Service) stillPending(ctx context.Context, grant db.DeviceGrant) error {
	const jitter = time.Second
	if db.Now() < grant.PolledAt.Add(pollInterval-jitter) {
		return fault.New(fault.BadRequest, "slow_down", "Ask at most every %s.", pollInterval)
	}
	err := s.store.Write(ctx, "", func(tx *store.Tx) error {
		return tx.MarkDeviceGrantPolled(ctx, db.MarkDeviceGrantPolledParams{Hash: grant.Hash, PolledAt: db.Now()})
	})
	if err != nil {
		return err
	}
	return fault.New(fault.BadRequest, "authorization_pending", "Nobody has approved the sign-in yet.")
}

// Prune deletes the device grants that expired over a day ago.
func (s *Service) Prune(ctx context.Context) error {
	return s.store.Write(ctx, "", func(tx *store.Tx) error { return tx.PruneDeviceGrants(ctx, db.Now().Add(-24*time.Hour)) })
}

package agent

import (
	"context"
	"strings"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/picture"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// MaxAvatarBytes is the size of the largest avatar.
const MaxAvatarBytes = 5 << 20

// ErrAvatarTooLarge refuses a larger one.
var ErrAvatarTooLarge = fault.New(fault.TooLarge, "avatar_too_large", "An avatar may have at most %d bytes.", MaxAvatarBytes)

// SetAvatar gives an agent a picture.
func (s *Service) SetAvatar(ctx context.Context, tx *store.Tx, userID, id, declaredType string, image []byte) (client.Agent, error) {
	mediaType, accepted := picture.MediaType(declaredType)
	if err := s.setAvatarType(ctx, tx, userID, id, &mediaType); err != nil {
		return client.Agent{}, err
	}
	switch {
	case !accepted:
		return client.Agent{}, fault.New(fault.Unsupported, "unsupported_media_type", "An avatar must be one of: %s.", strings.Join(picture.MediaTypes, ", "))
	case len(image) == 0:
		return client.Agent{}, fault.New(fault.Invalid, "empty_image", "The image has no bytes.")
	case len(image) > MaxAvatarBytes:
		return client.Agent{}, ErrAvatarTooLarge
	}
	if err := tx.PutAvatar(ctx, db.PutAvatarParams{AgentID: id, Image: image}); err != nil {
		return client.Agent{}, err
	}
	metadata := map[string]any{"media_type": mediaType, "bytes": len(image)}
	if err := audit.Record(ctx, tx, audit.Entry{UserID: userID, Action: "agent.avatar.set", ResourceType: kind, ResourceID: id, Metadata: metadata}); err != nil {
		return client.Agent{}, err
	}
	a, err := s.Get(ctx, tx.Queries, userID, id)
	return a.Agent, err
}

// Avatar reads an agent's picture.
func (s *Service) Avatar(ctx context.Context, q *db.Queries, userID, id string) (mediaType string, image []byte, err error) {
	row, err := store.IgnoreNoRows(q.GetAvatar(ctx, db.GetAvatarParams{UserID: userID, ID: id}))
	mediaType, safe := picture.MediaType(db.String(row.AvatarMediaType))
	if err == nil && !safe {
		err = fault.Missing("Avatar")
	}
	return mediaType, row.Image, err
}

// RemoveAvatar removes an agent's picture, if it has one.
func (s *Service) RemoveAvatar(ctx context.Context, tx *store.Tx, userID, id string) error {
	if err := s.setAvatarType(ctx, tx, userID, id, nil); err != nil {
		return err
	}
	if err := tx.DeleteAvatar(ctx, id); err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Entry{UserID: userID, Action: "agent.avatar.removed", ResourceType: kind, ResourceID: id})
}

func (s *Service) setAvatarType(ctx context.Context, tx *store.Tx, userID, id string, mediaType *string) error {
	changed, err := tx.SetAvatarMediaType(ctx, db.SetAvatarMediaTypeParams{UserID: userID, ID: id, AvatarMediaType: mediaType, UpdatedAt: db.Now()})
	if err == nil && changed == 0 {
		return fault.Missing("Agent")
	}
	return err
}

package conversation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	maxLabels     = 32
	maxLabelKey   = 64
	maxLabelValue = 256
)

func checkLabels(problems fault.Fields, labels map[string]string) {
	if len(labels) > maxLabels {
		problems.Add("labels", fmt.Sprintf("must be at most %d", maxLabels))
		return
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if key == "" || len(key) > maxLabelKey || strings.Contains(key, ":") {
			problems.Add("labels", fmt.Sprintf("%.80q: a key has 1 to %d bytes and no colon", key, maxLabelKey))
		} else if len(labels[key]) > maxLabelValue {
			problems.Add("labels", fmt.Sprintf("%q: a value has at most %d bytes", key, maxLabelValue))
		}
	}
}

// Labels returns a conversation's labels, never nil.
func Labels(c db.Conversation) map[string]string {
	labels, _ := decode[map[string]string](c.Labels) // setLabels wrote it
	if labels == nil {
		labels = map[string]string{}
	}
	return labels
}

// Relabel merges a change into a conversation's labels.
func (e *Engine) Relabel(ctx context.Context, tx *store.Tx, who account.Principal, id string, change client.LabelChange) error {
	return e.changeAs(ctx, tx, who, id, func(r *record) error {
		labels := Labels(r.Conversation)
		for key, value := range change.Labels {
			if delete(labels, key); value != nil {
				labels[key] = *value
			}
		}
		problems := fault.Fields{}
		if checkLabels(problems, labels); len(problems) > 0 {
			return problems
		}
		if err := r.setLabels(labels); err != nil {
			return err
		}
		return r.audit("labelled", map[string]any{"keys": slices.Sorted(maps.Keys(change.Labels))})
	})
}

func (r *record) setLabels(labels map[string]string) error {
	if r.Labels != "" {
		if err := r.tx.DeleteConversationLabels(r.ctx, db.DeleteConversationLabelsParams{UserID: r.UserID, ConversationID: r.ID}); err != nil {
			return err
		}
	}
	if r.Labels = ""; len(labels) > 0 {
		r.Labels = encode(labels)
	}
	for key, value := range labels {
		if err := r.tx.InsertConversationLabel(r.ctx, db.InsertConversationLabelParams{UserID: r.UserID, ConversationID: r.ID, Label: key + ":" + value}); err != nil {
			return err
		}
	}
	return nil
}

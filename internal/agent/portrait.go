package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/outbound"
)

// What a generated avatar can look like.
var (
	AvatarBases = []string{"robot", "human", "alien"}
	AvatarMoods = []string{"serious", "casual", "goofy"}
)

const drawTimeout = 2 * time.Minute

// DrawAvatar has OpenAI's image route, at url, draw an avatar on the tenant's own key.
func DrawAvatar(ctx context.Context, url, model, key string, wish client.AvatarWish) (client.Image, error) {
	switch {
	case !slices.Contains(AvatarBases, wish.Base):
		return client.Image{}, badWish("base", AvatarBases)
	case !slices.Contains(AvatarMoods, wish.Mood):
		return client.Image{}, badWish("mood", AvatarMoods)
	case key == "":
		return client.Image{}, fault.New(fault.Invalid, "no_openai_key", "Avatars are drawn on your own OpenAI key. Set the inference credential %s first.", client.OpenAIAPIKey)
	}
	var answer struct {
		Data []struct {
			Base64 string `json:"b64_json"`
		} `json:"data"`
	}
	err := outbound.Call{URL: url, Bearer: key, Timeout: drawTimeout, JSON: map[string]any{
		"model": model, "n": 1, "size": "1024x1024", "quality": "low", "output_format": "png",
		"prompt": fmt.Sprintf("A square profile picture of a %s %s who writes software. Head and shoulders, flat colours, plain background, no text.", wish.Mood, wish.Base),
	}}.Do(ctx, &answer)
	if err == nil && (len(answer.Data) == 0 || answer.Data[0].Base64 == "") {
		err = errors.New("the answer held no image")
	}
	if err != nil {
		return client.Image{}, fault.New(fault.Unreachable, "avatar_generation_failed", "OpenAI did not draw the avatar: %s", strings.ReplaceAll(err.Error(), key, "[REDACTED]"))
	}
	return client.Image{Data: answer.Data[0].Base64, MediaType: "image/png"}, nil
}

func badWish(field string, choices []string) error {
	sentence := field + " must be one of: " + strings.Join(choices, ", ")
	return fault.New(fault.BadRequest, sentence, "%s.", sentence)
}

package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"fountain/internal/server/servertest"
)

func TestAvatarsAreStoredAndServedSafely(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		path := "/api/agents/" + shellAgent(s.Owner, "a") + "/avatar"
		put := func(mediaType, content string) servertest.Response {
			return s.Owner.Call("PUT", path, content, "Content-Type", mediaType)
		}
		s.Owner.Get(path).IsError(404, "not_found")
		put("image/svg+xml", "<svg/>").IsError(415, "unsupported_media_type")
		put("image/png", strings.Repeat("x", 5<<20+1)).IsError(413, "avatar_too_large")
		put("application/json", `{"data":"!","media_type":"image/png"}`).IsError(422, "invalid_base64")
		put("application/json", `{"data":"","media_type":"image/png"}`).IsError(422, "empty_image")
		put("application/json", `{"data":"R0lG\r\nOA==","media_type":"image/gif"}`).Is(200).Has("data.avatar_media_type", "image/gif")

		const image = "\x89PNG\x00\xff<script>"
		put("Image/PNG; x=y", image).Is(200)
		stranger := s.NewUser()
		stranger.Get(path).Is(404)
		stranger.Call("PUT", path, "x", "Content-Type", "image/png").Is(404)
		stranger.Call("DELETE", path, nil).Is(404)
		served := s.Owner.Get(path).Is(200)
		if h := served.Header; served.Body != image || h.Get("Content-Type") != "image/png" || h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Content-Security-Policy") != "default-src 'none'; sandbox" {
			t.Errorf("served %q with %v", served.Body, h)
		}
		s.Exec("UPDATE agents SET avatar_media_type = 'text/html'")
		s.Owner.Get(path).Is(404)
		s.Owner.Call("DELETE", path, nil).Is(204)
		s.Owner.Get("/api/agents").Has("data.0.avatar_media_type", "null")
	})
}

func TestAnAvatarIsDrawnOnTheTenantsKey(t *testing.T) {
	openai := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked map[string]any
		if json.NewDecoder(r.Body).Decode(&asked) != nil || r.URL.Path != "/v1/images/generations" || asked["model"] != "painter" ||
			asked["response_format"] != nil || r.Header.Get("Authorization") != "Bearer good-key" {
			w.WriteHeader(http.StatusUnauthorized)
			io.WriteString(w, `{"error":{"message":"Incorrect API key provided: bad-key"}}`)
			return
		}
		io.WriteString(w, `{"data":[{"b64_json":"UE5H"}]}`)
	}))
	defer openai.Close()
	s := servertest.StartSQLite(t, servertest.Env{"OPENAI_BASE_URL": openai.URL, "AVATAR_MODEL": "painter"})
	draw := func(key string) servertest.Response {
		s.Owner.Call("PUT", "/api/account/inference-credentials/openai_api_key", object{"value": key, "validate": false})
		return s.Owner.Post("/api/avatars/generate", `{"base":"robot","mood":"goofy"}`)
	}
	s.Owner.Post("/api/avatars/generate", `{"base":"cat","mood":"goofy"}`).IsError(400, "base must be one of: robot, human, alien")
	draw("").IsError(422, "no_openai_key")
	if refused := draw("bad-key").IsError(502, "avatar_generation_failed").Body; !strings.Contains(refused, "Incorrect API key") || strings.Contains(refused, "bad-key") {
		t.Errorf("got %s", refused)
	}
	draw("good-key").Is(200).Has("data", `{"data":"UE5H","media_type":"image/png"}`)
}

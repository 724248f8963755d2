package cli

import (
	"os"
	"path/filepath"
	"testing"

	"fountain/internal/server/servertest"
)

func TestWorkCanBeCopiedOutWithNoCredit(t *testing.T) {
	s := servertest.StartSQLite(t, servertest.Env{"CREDITS_ENABLED": "true"})
	u := &user{Server: s, t: t, ctx: t.Context(), env: map[string]string{"HOME": t.TempDir(), "FOUNTAIN_BASE_URL": s.URL, "FOUNTAIN_API_KEY": s.Owner.APIKey}}
	talk := s.Owner.Start(s.Owner.ScriptedAgent(), "#shell mkdir out && echo kept > out/f")
	talk.Reply()
	s.Exec("UPDATE credit_balances SET expires_at = 1")
	talk.Post(talk.Path("/prompts"), `{"prompt":"more"}`).Is(402)

	is(t, u.ok("cp", talk.ID+":out/f", "-"), "kept")
	dir := t.TempDir()
	u.ok("cp", talk.ID+":out", dir)
	if got, err := os.ReadFile(filepath.Join(dir, "out", "f")); string(got) != "kept\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

package conversation

import (
	"context"
	_ "embed" // for the bundled skills
	"path"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/machine"
	"fountain/internal/provision"
	"fountain/internal/runtimes"
	"fountain/internal/store/db"
)

var (
	//go:embed skills/managoat/SKILL.md
	spawnSkill string
	//go:embed skills/create-team/SKILL.md
	teamSkill string
)

// skillFiles returns the bundled skills and then the agent's inline ones, which replace any of the same name.
func skillFiles(dir string, own []client.Skill, apiAccess bool) []guest.File {
	var skills []client.Skill
	if apiAccess { // both need the API
		skills = []client.Skill{{Name: "managoat", Content: spawnSkill}, {Name: "create-team", Content: teamSkill}}
	}
	var files []guest.File
	for _, skill := range append(skills, own...) {
		if skill.Source == "" {
			files = append(files, guest.File{Path: path.Join(dir, skill.Name, "SKILL.md"), Data: []byte(skill.Content), Mode: 0o644})
		}
	}
	return files
}

// fetchSkills gives a new sandbox those of its agent's skills that are on GitHub.
func (e *Engine) fetchSkills(ctx context.Context, sb db.Sandbox, req provision.Request, link *guest.Link) error {
	runtime, known := runtimes.Lookup(sb.Runtime)
	if !known || sb.Status != machine.Pending {
		return nil
	}
	a, err := e.Agents.Get(ctx, e.Store.Read(), sb.UserID, db.String(sb.AgentID))
	if err != nil && !fault.Is(err, fault.NotFound) {
		return err
	}
	return e.Provisioner.InstallSkills(ctx, req, link, runtime.SkillsDir(), a.Skills)
}

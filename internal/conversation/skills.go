package conversation

import (
	_ "embed" // for the bundled skills
	"path"

	"fountain/client"
	"fountain/internal/guest"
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

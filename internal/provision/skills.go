package provision

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/egress"
	"fountain/internal/eventlog"
	"fountain/internal/guest"
	"fountain/internal/redact"
	"fountain/internal/sandbox"
	"fountain/internal/store/db"
)

//go:embed scripts/skills.sh
var skillsScript string

const (
	stageSkills  = "skills"
	skillTimeout = 2 * time.Minute
)

// InstallSkills fetches those of an agent's skills that are on GitHub into a directory of its sandbox.
func (p *Provisioner) InstallSkills(ctx context.Context, req Request, link *guest.Link, dir string, skills []client.Skill) error {
	skills = slices.DeleteFunc(slices.Clone(skills), func(skill client.Skill) bool { return skill.Source == "" })
	if len(skills) == 0 {
		return nil
	}
	_, err := p.builds.join(ctx, "skills "+req.Scope.SandboxID, req.Report, func(ctx context.Context, j *journal) (_ db.Layer, err error) {
		j.add(eventlog.NewStage(stageSkills, eventlog.Started, eventlog.Payload{"count": len(skills)}))
		st := &stage{name: stageSkills, journal: j, secrets: redact.New(nil), began: db.Now()}
		for i := 0; i < len(skills) && err == nil; i++ {
			err = st.run(ctx, link, "Installing the skills of "+skills[i].Source, fetchSkill(skills[i], dir), skillTimeout)
		}
		return db.Layer{}, st.end(err, nil)
	})
	return err
}

// fetchSkill has no secrets: the gateway adds the token, for a private repository.
func fetchSkill(skill client.Skill, dir string) guest.Process {
	owner, rest, _ := strings.Cut(skill.Source, "/")
	repository, folder, _ := strings.Cut(rest, "/")
	// With a login to offer, git answers a challenge, and the gateway then knows to use the token.
	url := strings.Replace(egress.SkillsURL, "://", "://git:none@", 1) + "/" + owner + "/" + strings.TrimSuffix(repository, ".git") + ".git"
	return guest.Process{
		Argv: []string{"/bin/sh", "-c", skillsScript, "skills", url, folder, cmp.Or(skill.Ref, "HEAD"), skill.Name},
		Env:  []string{"PATH=" + sandbox.Path}, Dir: dir, MergeStderr: true,
	}
}

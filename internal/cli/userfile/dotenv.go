package userfile

import (
	"errors"
	"io"
	"regexp"
	"strings"
)

// Variable is one assignment of a .env file.
type Variable struct {
	Name, Value string
	Place
}

var (
	assignment = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_]\w*)\s*=`)
	comment    = regexp.MustCompile(`\s#.*`)
	quoted     = map[byte]*regexp.Regexp{'"': regexp.MustCompile(`^"(?s:[^"\\]|\\.)*"`), '\'': regexp.MustCompile(`^'[^']*'`)}
	escapes    = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`, `\$`, "$")
)

// DotEnv reads NAME=value lines. It expands nothing: the usual libraries would
// drop the end of a password such as pa$WORD.
func DotEnv(name string, file io.Reader) (variables []Variable, err error) {
	text, err := Text(name, file)
	if err != nil {
		return nil, err
	}
	var problems []error
	seen := map[string]Variable{}
	for at := (Place{name, 1}); text != ""; at.Line++ {
		text = strings.TrimLeft(text, " \t\u00a0")
		line, rest, _ := strings.Cut(text, "\n")
		match := assignment.FindStringSubmatch(line)
		if match == nil {
			if strings.TrimSpace(line) != "" && line[0] != '#' {
				problems = append(problems, at.Errorf("expected NAME=value; put a value of several lines in quotes"))
			}
			text = rest
			continue
		}
		v := Variable{match[1], strings.TrimSpace(comment.ReplaceAllString(line[len(match[0]):], "")), at}
		switch {
		case strings.HasPrefix(v.Value, "“"), strings.HasPrefix(v.Value, "‘"):
			problems = append(problems, at.Errorf("%s is in curly quotes; use straight ones", v.Name))
		case v.Value != "" && quoted[v.Value[0]] != nil:
			from := text[strings.IndexByte(text, v.Value[0]):]
			whole := quoted[v.Value[0]].FindString(from)
			line, rest, _ = strings.Cut(from[len(whole):], "\n")
			if line = strings.TrimSpace(line); whole == "" || (line != "" && line[0] != '#') {
				return nil, errors.Join(append(problems, at.Errorf("the quotes of %s do not enclose its whole value", v.Name))...)
			}
			if v.Value = whole[1 : len(whole)-1]; whole[0] == '"' {
				v.Value = escapes.Replace(v.Value)
			}
			at.Line += strings.Count(whole, "\n")
		}
		if first, repeated := seen[v.Name]; !repeated {
			variables, seen[v.Name] = append(variables, v), v
		} else if first.Value != v.Value {
			problems = append(problems, v.Errorf("%s has another value on line %d; keep one", v.Name, first.Line))
		}
		text = rest
	}
	return variables, errors.Join(problems...)
}

package userfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"fountain/client"
)

// serversOwn are keys that an exported manifest may carry, and that the server ignores.
type serversOwn struct {
	ID        any `json:"id"`
	UserID    any `json:"user_id"`
	CreatedBy any `json:"created_by"`
}

type withSecrets struct {
	Secrets map[string]string `json:"secrets"`
}

type withNames struct {
	Agent       string `json:"agent"`
	Environment string `json:"environment"`
	Vault       string `json:"vault"`
}

var specs = map[string]reflect.Type{
	"Environment": reflect.TypeFor[struct {
		client.EnvironmentInput
		withSecrets
		serversOwn
	}](),
	"Vault": reflect.TypeFor[struct {
		client.VaultInput
		withSecrets
		serversOwn
	}](),
	"Agent": reflect.TypeFor[struct {
		client.AgentInput
		Environment string `json:"environment"`
		serversOwn
	}](),
	"Teammate": reflect.TypeFor[struct {
		withNames
		serversOwn
	}](),
	"Schedule": reflect.TypeFor[struct {
		client.ScheduleInput
		withNames
		serversOwn
	}](),
}

var documentKeys = []string{"apiVersion", "kind", "metadata", "spec"}

// Document is one resource of a manifest.
type Document struct {
	Kind, Name string
	// Spec lacks the secrets, which are in Secrets.
	Spec    map[string]any
	Secrets []Variable
	Place
	keyLines map[string]int
}

// Identity is what tells one resource from another.
type Identity struct{ Kind, Name, Agent string }

// Identity has an agent only for a schedule, whose name is unique to its agent.
func (d Document) Identity() Identity {
	if agent, named := d.Spec["agent"].(string); named && d.Kind == "Schedule" {
		return Identity{d.Kind, d.Name, agent}
	}
	return Identity{Kind: d.Kind, Name: d.Name}
}

// At is the place of one of the spec's keys or secrets, or else of the document.
func (d Document) At(key string) Place {
	if line, known := d.keyLines[key]; known {
		return Place{d.File, line}
	}
	return d.Place
}

// Resource is the document as the API takes it.
func (d Document) Resource() client.Resource {
	spec := map[string]json.RawMessage{}
	for key, value := range d.Spec {
		spec[key], _ = json.Marshal(value) // the converter makes only what encodes
	}
	if secrets := map[string]string{}; len(d.Secrets) > 0 {
		for _, secret := range d.Secrets {
			secrets[secret.Name] = secret.Value
		}
		spec["secrets"], _ = json.Marshal(secrets)
	}
	return client.Resource{Kind: d.Kind, Name: d.Name, Spec: spec}
}

// Manifests reads files, the .yml and .yaml files under directories, and for "-", stdin.
func Manifests(paths []string, stdin io.Reader) (documents []Document, err error) {
	var problems []error
	for _, path := range paths {
		files, err := manifestFiles(path)
		problems = append(problems, err)
		for _, name := range files {
			found, err := manifestFile(name, stdin)
			documents, problems = append(documents, found...), append(problems, err)
		}
	}
	first := map[Identity]Place{}
	for _, d := range documents {
		if place, repeated := first[d.Identity()]; repeated {
			problems = append(problems, d.Errorf("%s %s is also at %s", d.Kind, d.Name, place))
		}
		first[d.Identity()] = d.Place
	}
	if err = errors.Join(problems...); err == nil && len(documents) == 0 {
		err = fmt.Errorf("%s has no document with an apiVersion and a kind", strings.Join(paths, ", "))
	}
	return documents, err
}

func manifestFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil // opening it gives the error
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if extension := strings.ToLower(filepath.Ext(name)); err == nil && !entry.IsDir() && (extension == ".yml" || extension == ".yaml") {
			files = append(files, filepath.Join(path, name))
		} else if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
	return files, err
}

func manifestFile(name string, stdin io.Reader) ([]Document, error) {
	if name == "-" {
		return Manifest("stdin", stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Manifest(name, file)
}

var (
	syntaxPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	anchorName   = regexp.MustCompile(`unknown anchor .*`)
)

// Manifest reads the documents of one file.
func Manifest(name string, file io.Reader) (documents []Document, err error) {
	text, err := Text(name, file)
	if err != nil {
		return nil, err
	}
	c := &converter{file: name}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, errors.Join(c.problems...)
		} else if err != nil {
			return nil, errors.Join(append(c.problems, syntaxError(name, text, err))...)
		}
		if document, ours := c.document(root.Content[0]); ours {
			documents = append(documents, document)
		}
	}
}

// usualSlips are causes of a syntax error that the parser's own words do not name.
var usualSlips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`(?m)^ {0,3}\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)^( *| *[\w-]+:)\x{a0}`), "replace the no-break space with an ordinary one"},
}

func syntaxError(name, text string, err error) error {
	for _, slip := range usualSlips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			return Place{name, 1 + strings.Count(text[:at[0]], "\n")}.Errorf("this is not valid YAML: %s", slip.advice)
		}
	}
	problem := anchorName.ReplaceAllString(err.Error(), "a * names no anchor; put a value that starts with * in quotes")
	if match := syntaxPrefix.FindStringSubmatch(problem); match != nil {
		name, problem = strings.TrimSuffix(name+":"+match[1], ":"), problem[len(match[0]):]
	}
	return fmt.Errorf("%s: this is not valid YAML: %s", name, problem)
}

// looksLikeOurs tells a manifest with a mistake from another program's YAML.
func looksLikeOurs(root *yaml.Node) bool {
	if root.Kind == yaml.SequenceNode {
		return slices.ContainsFunc(root.Content, looksLikeOurs)
	}
	values := map[string]string{}
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		values[strings.ToLower(root.Content[i].Value)] = strings.ToLower(root.Content[i+1].Value)
	}
	_, hasMetadata := values["metadata"]
	_, hasSpec := values["spec"]
	version, kind := values["apiversion"], values["kind"]
	return (version != "" && kind != "") || strings.HasPrefix(version, "fountain") || (hasMetadata && hasSpec) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(specs)), func(ours string) bool { return strings.EqualFold(ours, kind) })
}

func (c *converter) document(root *yaml.Node) (d Document, ok bool) {
	if !looksLikeOurs(root) {
		return d, false
	}
	if root.Kind == yaml.SequenceNode {
		c.report(root, "this is a list; put --- between resources instead")
		return d, false
	}
	before, parts := len(c.problems), map[string]*yaml.Node{}
	for _, e := range c.entries(root, "the document") {
		// An x- key, or one with an anchor, holds what aliases refer to.
		if parts[e.key.Value] = e.value; !slices.Contains(documentKeys, e.key.Value) && e.value.Anchor == "" && !strings.HasPrefix(e.key.Value, "x-") {
			c.report(e.key, "a document has no key %.80q; %s", e.key.Value, suggest(e.key.Value, documentKeys))
		}
	}
	kinds := slices.Sorted(maps.Keys(specs))
	switch kind := parts["kind"]; {
	case len(c.problems) > before:
	case parts["apiVersion"] == nil:
		c.report(root, "this document lacks the line `apiVersion: fountain/v1`")
	case kind == nil:
		c.report(root, "this document lacks a kind: %s", strings.Join(kinds, ", "))
	case specs[kind.Value] == nil:
		c.report(kind, "there is no kind %.80q; %s", kind.Value, suggest(kind.Value, kinds))
	default:
		d = Document{Kind: kind.Value, Place: c.at(root), keyLines: map[string]int{}}
		c.readName(&d, parts["metadata"], root)
		c.readSpec(&d, parts["spec"])
	}
	return d, len(c.problems) == before
}

func (c *converter) readName(d *Document, metadata, root *yaml.Node) {
	if metadata != nil {
		for _, e := range c.entries(metadata, "metadata") {
			if e.key.Value == "name" {
				d.Name, _ = c.value(e.value, reflect.TypeFor[string](), "name").(string)
			}
		}
	}
	if strings.TrimSpace(d.Name) == "" {
		c.report(root, "this %s lacks metadata.name", d.Kind)
	}
}

func (c *converter) readSpec(d *Document, spec *yaml.Node) {
	if spec == nil {
		return
	}
	var settings []entry
	known, _ := fields(specs[d.Kind])
	for _, e := range c.entries(spec, "spec") {
		if d.keyLines[e.key.Value] = e.key.Line; e.key.Value != "secrets" || known["secrets"] == nil {
			settings = append(settings, e)
			continue
		}
		for _, secret := range c.entries(e.value, "secrets") {
			name, before := secret.key.Value, len(c.problems)
			value, _ := c.value(secret.value, reflect.TypeFor[string](), name).(string)
			if value == "" && len(c.problems) == before {
				c.report(secret.key, "the secret %s has no value; put one that starts with # or &, or is null, in quotes", name)
			}
			d.Secrets, d.keyLines[name] = append(d.Secrets, Variable{name, value, c.at(secret.key)}), secret.key.Line
		}
	}
	d.Spec = c.object(settings, specs[d.Kind], d.Kind+" "+d.Name)
	ignored, _ := fields(reflect.TypeFor[serversOwn]())
	maps.DeleteFunc(d.Spec, func(key string, _ any) bool { return ignored[key] != nil || key == "name" })
}

package recipe

import (
	"encoding/json"
	"regexp"
	"strings"
)

// instruction is one logical line of a Dockerfile.
type instruction struct {
	line  int
	verb  string
	flags map[string]string
	rest  string
}

var (
	leadingFlag = regexp.MustCompile(`^--([\w-]+)(?:=(\S*))?\s*`)
	heredoc     = regexp.MustCompile(`(?:^|\s)<<-?["']?([A-Za-z_]\w*)["']?`)
	// onlyShell is what may stand beside a here-document that is the script itself.
	onlyShell = regexp.MustCompile(`^\s*((\S*/)?(ba)?sh(\s+-\w+)*)?\s*$`)
)

func parseDockerfile(text string) (instructions []instruction) {
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		in := instruction{line: i + 1, flags: map[string]string{}}
		var logical strings.Builder
		for ; i < len(lines); i++ {
			if line := strings.TrimSpace(lines[i]); line == "" || line[0] == '#' {
				if logical.Len() == 0 {
					in.line++
				}
				continue
			}
			line, continues := strings.CutSuffix(strings.TrimRight(lines[i], " \t"), `\`)
			if logical.WriteString(line); !continues {
				break
			}
		}
		words := strings.Fields(logical.String())
		if len(words) == 0 {
			break
		}
		in.verb, in.rest = strings.ToUpper(words[0]), strings.TrimSpace(strings.TrimSpace(logical.String())[len(words[0]):])
		for m := leadingFlag.FindStringSubmatch(in.rest); m != nil; m = leadingFlag.FindStringSubmatch(in.rest) {
			in.flags[m[1]], in.rest = m[2], in.rest[len(m[0]):]
		}
		if m := heredoc.FindStringSubmatch(in.rest); m != nil && in.takesHeredoc(m[0]) {
			var body []string
			for i++; i < len(lines) && strings.TrimSpace(lines[i]) != m[1]; i++ {
				body = append(body, lines[i])
			}
			if onlyShell.MatchString(strings.Replace(in.rest, m[0], "", 1)) {
				in.rest = strings.Join(body, "\n")
			}
		}
		instructions = append(instructions, in)
	}
	return instructions
}

// takesHeredoc reports whether a marker such as <<EOF starts a here-document, and is not merely quoted.
func (in instruction) takesHeredoc(marker string) bool {
	before, _, _ := strings.Cut(in.rest, marker)
	return (in.verb == "RUN" || in.verb == "COPY" || in.verb == "ADD") && strings.Count(before, `"`)%2 == 0 && strings.Count(before, "'")%2 == 0
}

// list returns the arguments of an instruction in JSON form.
func (in instruction) list() (words []string, ok bool) {
	ok = json.Unmarshal([]byte(in.rest), &words) == nil
	return words, ok
}

var label = regexp.MustCompile(`"?([^\s="]+)"?=(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(\S*))`)
var escape = regexp.MustCompile(`\\(.)`)

// Labels returns the labels that a Dockerfile sets, but for those that depend on a build's arguments.
func Labels(dockerfile string) map[string]string {
	labels := map[string]string{}
	for _, in := range parseDockerfile(dockerfile) {
		if in.verb != "LABEL" {
			continue
		}
		for _, m := range label.FindAllStringSubmatch(in.rest, -1) {
			if !strings.Contains(escape.ReplaceAllString(m[2]+m[4], ""), "$") {
				labels[m[1]] = escape.ReplaceAllString(m[2]+m[4], "$1") + m[3]
			}
		}
	}
	return labels
}

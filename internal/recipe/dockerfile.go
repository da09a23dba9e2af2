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
	heredoc     = regexp.MustCompile(`<<-?["']?(\w+)["']?`)
)

func parseDockerfile(text string) (instructions []instruction) {
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		in, logical := instruction{line: i + 1, flags: map[string]string{}}, ""
		for ; i < len(lines); i++ {
			line := strings.TrimSpace(lines[i])
			if line == "" || line[0] == '#' {
				if logical == "" {
					in.line++
				}
				continue
			}
			line, continues := strings.CutSuffix(line, `\`)
			if logical += line + " "; !continues {
				break
			}
		}
		words := strings.Fields(logical)
		if len(words) == 0 {
			break
		}
		in.verb, in.rest = strings.ToUpper(words[0]), strings.TrimSpace(strings.TrimSpace(logical)[len(words[0]):])
		for m := leadingFlag.FindStringSubmatch(in.rest); m != nil; m = leadingFlag.FindStringSubmatch(in.rest) {
			in.flags[m[1]], in.rest = m[2], in.rest[len(m[0]):]
		}
		if m := heredoc.FindStringSubmatch(in.rest); m != nil {
			var body []string
			for i++; i < len(lines) && strings.TrimSpace(lines[i]) != m[1]; i++ {
				body = append(body, lines[i])
			}
			if in.rest == m[0] { // the text is the script itself
				in.rest = strings.Join(body, "\n")
			}
		}
		instructions = append(instructions, in)
	}
	return instructions
}

// list returns the arguments of an instruction in JSON form.
func (in instruction) list() (words []string, ok bool) {
	return words, json.Unmarshal([]byte(in.rest), &words) == nil
}

package options

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// blameTime bounds Blame, since a check may read large files. Past it, problems stay without a place.
const blameTime = 3 * time.Second

// Blame puts, before each line of err, where the entry at fault was given. That
// is the one without which check no longer says so, and has the least else to say.
// So no check needs to know of files and lines.
func (entries Entries) Blame(err error, check func(Entries) error) error {
	if err == nil || !slices.ContainsFunc(entries, func(e Entry) bool { return e.Source != Flag }) {
		return err
	}
	deadline, found := time.Now().Add(blameTime), linesOf(check(entries))
	problems := linesOf(err)
	if !slices.ContainsFunc(problems, func(p string) bool { return slices.Contains(found, p) }) {
		return err
	}
	located, fewest := slices.Clone(problems), map[int]int{}
	for i := len(entries) - 1; i >= 0 && time.Now().Before(deadline); i-- { // of two that clash, the later
		left := linesOf(check(slices.Delete(slices.Clone(entries), i, i+1)))
		for j, problem := range problems {
			if least, blamed := fewest[j]; !slices.Contains(found, problem) || slices.Contains(left, problem) || blamed && least <= len(left) {
				continue
			}
			if located[j], fewest[j] = problem, len(left); entries[i].Source != Flag {
				located[j] = entries[i].Where + ": " + problem
			}
		}
	}
	return errors.New(strings.Join(located, "\n"))
}

func linesOf(err error) []string {
	if err == nil {
		return nil
	}
	return strings.Split(err.Error(), "\n")
}

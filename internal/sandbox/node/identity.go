package node

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// identity is who a container runs as.
type identity struct {
	uid, gid int
	groups   []int
	// name is empty for a user that the image does not have.
	name, home string
}

// accounts is /etc/passwd or /etc/group, as the fields of each line.
type accounts [][]string

// The fields that both files have, and then those of each.
const (
	nameField    = 0
	idField      = 2
	groupField   = 3
	homeField    = 5
	membersField = 3
)

func parseAccounts(text string, fields int) (all accounts) {
	for line := range strings.Lines(text) {
		if entry := strings.Split(strings.TrimSpace(line), ":"); len(entry) >= fields {
			all = append(all, entry)
		}
	}
	return all
}

// find returns the ID for a name or a number, and its entry if there is one.
func (a accounts) find(who string) (id int, entry []string, ok bool) {
	field := idField
	id, err := strconv.Atoi(who)
	if err != nil {
		field = nameField
	}
	if i := slices.IndexFunc(a, func(entry []string) bool { return entry[field] == who }); i >= 0 {
		entry = a[i]
		id, err = strconv.Atoi(entry[idField])
	}
	return id, entry, err == nil
}

// identify combines an image's user and its files of accounts with the security contexts, as a kubelet and containerd do.
func identify(imageUser, passwd, group string, c corev1.SecurityContext, pod corev1.PodSecurityContext) (id identity, err error) {
	userName, groupName, _ := strings.Cut(imageUser, ":")
	if uid := cmp.Or(c.RunAsUser, pod.RunAsUser); uid != nil {
		userName, groupName = strconv.FormatInt(*uid, 10), ""
	}
	if gid := cmp.Or(c.RunAsGroup, pod.RunAsGroup); gid != nil {
		groupName = strconv.FormatInt(*gid, 10)
	}
	userName = cmp.Or(userName, "0")
	if ptr.Deref(cmp.Or(c.RunAsNonRoot, pod.RunAsNonRoot), false) {
		if uid, err := strconv.Atoi(userName); err != nil {
			return id, fmt.Errorf("container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root", userName)
		} else if uid == 0 {
			return id, errors.New("container has runAsNonRoot and image will run as root")
		}
	}

	groups := parseAccounts(group, membersField+1)
	uid, user, known := parseAccounts(passwd, homeField+1).find(userName)
	if !known {
		return id, fmt.Errorf("the image's /etc/passwd has no user %s", userName)
	}
	id = identity{uid: uid, home: "/"}
	if user != nil {
		id.name, id.home = user[nameField], user[homeField]
		groupName = cmp.Or(groupName, user[groupField])
	}
	if id.gid, _, known = groups.find(cmp.Or(groupName, "0")); !known {
		return id, fmt.Errorf("the image's /etc/group has no group %s", groupName)
	}

	id.groups = []int{id.gid}
	if pod.FSGroup != nil {
		id.groups = append(id.groups, int(*pod.FSGroup))
	}
	for _, gid := range pod.SupplementalGroups {
		id.groups = append(id.groups, int(gid))
	}
	if id.name != "" && ptr.Deref(pod.SupplementalGroupsPolicy, "") != corev1.SupplementalGroupsPolicyStrict {
		for _, entry := range groups {
			if gid, err := strconv.Atoi(entry[idField]); err == nil && slices.Contains(strings.Split(entry[membersField], ","), id.name) {
				id.groups = append(id.groups, gid)
			}
		}
	}
	slices.Sort(id.groups)
	id.groups = slices.Compact(id.groups)
	return id, nil
}

package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/sasl"
)

func (c *call) describeUsers(request *kmsg.DescribeUserSCRAMCredentialsRequest) *kmsg.DescribeUserSCRAMCredentialsResponse {
	all, err := c.ListUsers(codec.Empty{})
	response := &kmsg.DescribeUserSCRAMCredentialsResponse{ErrorCode: c.code(forAdmin, err), ErrorMessage: messageOrEmpty(err)}
	if err != nil {
		for range request.Users {
			response.Results = append(response.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{ErrorCode: response.ErrorCode, ErrorMessage: response.ErrorMessage})
		}
		return response
	}
	stored, named := make(map[string][]codec.CredentialListing, len(all.Users)), map[string]int{}
	var names []string
	for _, user := range request.Users {
		if named[user.Name]++; named[user.Name] == 1 {
			names = append(names, user.Name)
		}
	}
	for _, user := range all.Users {
		if stored[user.Name] = user.Credentials; len(request.Users) == 0 {
			names = append(names, user.Name)
		}
	}
	for _, name := range names {
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}
		var err error
		switch {
		case named[name] > 1:
			err = errcode.Errorf(errcode.DuplicateResource, "the request names user %.64q twice; name it once", name)
		case stored[name] == nil:
			err = errcode.Errorf(errcode.ResourceNotFound, "there is no user %.64q with a password", name)
		default:
			for _, credential := range stored[name] {
				result.CredentialInfos = append(result.CredentialInfos,
					kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(credential.Mechanism), Iterations: credential.Iterations})
			}
		}
		result.ErrorCode, result.ErrorMessage = c.code(forAdmin, err), messageOrEmpty(err)
		response.Results = append(response.Results, result)
	}
	return response
}

// userEdits gathers a request's items by user, since each user is changed whole or not at all.
type userEdits struct {
	order  []*userEdit
	byName map[string]*userEdit
}

type userEdit struct {
	codec.UserChange
	touched map[codec.ScramMechanism]bool
	err     error
}

// touch takes several mechanisms of one user, as kafka-configs sends them.
func (e *userEdits) touch(name string, mechanism codec.ScramMechanism) *userEdit {
	edit := e.byName[name]
	if edit == nil {
		edit = &userEdit{UserChange: codec.UserChange{Name: name}, touched: map[codec.ScramMechanism]bool{}}
		e.byName[name], e.order = edit, append(e.order, edit)
	}
	switch {
	case edit.err != nil:
	case name == "":
		edit.err = errcode.Errorf(errcode.UnacceptableCredential, "a user needs a name")
	case sasl.Hash(mechanism) == nil:
		edit.err = errcode.Errorf(errcode.UnsupportedMechanism, "%s is unknown; use %s or %s", mechanism, sasl.SCRAMSHA256, sasl.SCRAMSHA512)
	case edit.touched[mechanism]:
		edit.err = errcode.Errorf(errcode.DuplicateResource, "the request changes the %s credential of user %.64q twice; change it once", mechanism, name)
	default:
		edit.touched[mechanism] = true
	}
	return edit
}

func (c *call) alterUsers(request *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	edits := userEdits{byName: map[string]*userEdit{}}
	for _, item := range request.Deletions {
		if edit := edits.touch(item.Name, codec.ScramMechanism(item.Mechanism)); edit.err == nil {
			edit.Remove = append(edit.Remove, codec.ScramMechanism(item.Mechanism))
		}
	}
	for _, item := range request.Upsertions {
		like := codec.Credential{Mechanism: codec.ScramMechanism(item.Mechanism), Iterations: item.Iterations, Salt: item.Salt}
		if edit := edits.touch(item.Name, like.Mechanism); edit.err == nil {
			edit.Set = append(edit.Set, sasl.DeriveFromSalted(like, item.SaltedPassword))
		}
	}
	var change codec.PolicyChange
	var sound []*userEdit
	for _, edit := range edits.order {
		if edit.err == nil {
			change.Users, sound = append(change.Users, edit.UserChange), append(sound, edit)
		}
	}
	outcome, err := c.ChangePolicy(change)
	for i, refusal := range outcome.Users {
		sound[i].err = refusal
	}
	response := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for _, edit := range edits.order {
		err := cmp.Or(err, edit.err)
		response.Results = append(response.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: edit.Name, ErrorCode: c.code(forAdmin, err), ErrorMessage: message(err)})
	}
	return response
}

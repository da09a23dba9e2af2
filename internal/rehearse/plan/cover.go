package plan

import (
	corev1 "k8s.io/api/core/v1"
)

// Cover has the manager built with Go's coverage counters, which it writes to a new volume of that name.
func (r *Release) Cover(volume string) {
	const dir = "/slipway-cover"
	for i := range r.Manager.Binaries {
		r.Manager.Binaries[i].Cover = true
	}
	for _, d := range r.Deployments() {
		pod := d.Pod
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		for j := range pod.Containers {
			if c := &pod.Containers[j]; c.Image == r.ManagerImage.String() {
				c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir})
				c.Env = append(c.Env, corev1.EnvVar{Name: "GOCOVERDIR", Value: dir})
			}
		}
	}
}

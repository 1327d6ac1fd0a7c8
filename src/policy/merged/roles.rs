//! Which route each of our own commands' jobs runs on.

use super::Policy;
use crate::policy::{Role, Route};

impl Policy {
    /// The route that has `role`: the one that `[roles]` names, the default route's namesake, the
    /// role's namesake, the standard tier, or else the fallback.
    pub fn route_for(&self, role: Role) -> &Route {
        let mut files = self.sources.iter().rev();
        let assigned = files.find_map(|file| file.contents.roles.get(&role));
        let usual = [
            role.usual_route(),
            role.key(),
            Role::Integrator.usual_route(),
        ];
        assigned
            .map(String::as_str)
            .into_iter()
            .chain(usual)
            .find_map(|name| self.find(name))
            .unwrap_or(self.fallback())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::testing::merged;

    #[test]
    fn every_role_has_a_route_whatever_the_routes_are_called() {
        assert_eq!(
            Policy::built_in().route_for(Role::Reviewer).name,
            "tier-capable"
        );
        let routes = ["quick", "deep", "task-reviewer"]
            .map(|name| format!("routes.{name} = {{ model = 'm', effort = 'low' }}\n"))
            .concat();
        let policy = |roles| {
            merged(
                None,
                &format!("fallback = 'quick'\n{routes}[roles]\n{roles}"),
            )
        };
        let own = policy("reviewer = 'deep'").unwrap();
        let names = [Role::Reviewer, Role::TaskReviewer, Role::Implementer]
            .map(|role| own.route_for(role).name.as_str());
        assert_eq!(names, ["deep", "task-reviewer", "quick"]);
        let error = policy("reviewer = 'deeep'").unwrap_err().to_string();
        assert_eq!(error, "project.toml:6: unknown route `deeep`");
    }
}

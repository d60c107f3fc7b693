//! Restricts each node's viewers to the links that the node has declared.

use framewire_protocol::{Claims, Message, TokenKey};

use super::Registry;
use crate::{
    Problem, code,
    node_links::{self, DeclaredLinks},
};

impl Registry {
    /// Fails for a token that the operator has revoked, or that its node has ended.
    pub(crate) fn check(&self, claims: &Claims, node: &str) -> Result<(), Problem> {
        self.rules.check(claims)?;
        // While a node's links are unknown it is absent, so its viewers see nothing. They are checked when it declares
        // them.
        match self.directory.declared_links(node) {
            Some(links) if !links.admits(claims) => Err(node_links::ended()),
            _ => Ok(()),
        }
    }

    pub(crate) fn declare_links(&mut self, node: &str, links: DeclaredLinks) {
        *self.directory.declared_links_mut(node) = links;
        self.close_undeclared(node, &node_links::ended());
    }

    /// For a node that has stopped sharing.
    pub(super) fn end_run(&mut self, node: &str) {
        if self.directory.declared_links_mut(node).end_run() {
            let ended =
                Problem::new(code::TOKEN_REVOKED, "Sharing has ended, and this link with it.", "Ask for a new link.");
            self.close_undeclared(node, &ended);
        }
    }

    /// Replaces a series of the node's links. Its viewers get a token of the new series, except the one that is
    /// `removed`.
    pub(crate) fn remove_viewer(
        &mut self,
        node: &str,
        removed: u64,
        series: &str,
        replacement: &str,
        key: &TokenKey,
    ) -> Result<(), Problem> {
        self.directory.declared_links_mut(node).replace(series, replacement)?;
        for (&id, client) in &mut self.clients {
            if id != removed
                && client.session.name == node
                && client.claims.is_derived()
                && client.claims.series == series
            {
                client.claims.series = replacement.into();
                client.sender.send(Message::Token { token: key.sign(&client.claims)? });
                client.session.with(|router, _| router.set_link(id, replacement));
            }
        }
        let problem = Problem::new(code::TOKEN_REVOKED, "The host has removed you.", "Ask them for a new link.");
        self.close_undeclared(node, &problem);
        Ok(())
    }

    fn close_undeclared(&self, node: &str, problem: &Problem) {
        for client in self.clients.values() {
            if client.session.name == node
                && self.directory.declared_links(node).is_some_and(|links| !links.admits(&client.claims))
            {
                client.sender.close(problem.clone());
            }
        }
    }
}

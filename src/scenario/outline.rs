//! What a script's syntax tells before it runs.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rhai::{AST, ASTFlags, ASTNode, Expr, FnCallExpr, Position, Stmt};

/// What a script's syntax tells before it runs.
#[derive(Debug, Default)]
pub(super) struct Outline {
    /// The names that it passes to `param`.
    pub parameters: BTreeSet<String>,
    /// A string whose bytes were not valid text. Two such names could read as one.
    pub garbled: Option<Position>,
    /// The bodies of its loops that have no condition and no way out.
    endless: Vec<RangeInclusive<Position>>,
}

fn call<'a>(node: &ASTNode<'a>) -> Option<&'a FnCallExpr> {
    match node {
        ASTNode::Expr(Expr::FnCall(call, _)) | ASTNode::Stmt(Stmt::FnCall(call, _)) => Some(call),
        _ => None,
    }
}

impl Outline {
    pub fn of(ast: &AST) -> Self {
        let (mut outline, mut exits, mut can_leave_anywhere) = (Self::default(), Vec::new(), false);
        ast.walk(&mut |path: &[ASTNode]| {
            let node = path.last().expect("a path ends at its node");
            match (node, call(node).map(|call| (call.name.as_str(), call.args.first()))) {
                (_, Some(("param", Some(Expr::StringConstant(name, _))))) => {
                    outline.parameters.insert(name.to_string());
                }
                (_, Some(("exit", _))) | (ASTNode::Stmt(Stmt::TryCatch(..)), _) => {
                    can_leave_anywhere = true
                }
                (ASTNode::Stmt(Stmt::While(flow, _)), _)
                    if matches!(flow.expr, Expr::Unit(_) | Expr::BoolConstant(true, _)) =>
                {
                    outline.endless.push(flow.body.span().start()..=flow.body.span().end());
                }
                (ASTNode::Stmt(Stmt::BreakLoop(_, flags, at)), _)
                    if flags.contains(ASTFlags::BREAK) =>
                {
                    exits.push(*at)
                }
                (ASTNode::Stmt(Stmt::Return(.., at)), _) => exits.push(*at),
                (ASTNode::Expr(Expr::StringConstant(text, at)), _)
                    if text.contains(char::REPLACEMENT_CHARACTER) =>
                {
                    outline.garbled.get_or_insert(*at);
                }
                _ => {}
            }
            true
        });
        let is_left = |body: &RangeInclusive<_>| exits.iter().any(|exit| body.contains(exit));
        outline.endless.retain(|body| !can_leave_anywhere && !is_left(body));
        outline
    }

    /// Whether `position` is in a loop that nothing ends.
    pub fn is_endless_at(&self, position: Position) -> bool {
        self.endless.iter().any(|body| body.contains(&position))
    }
}

//! The parser backtracks, for an exponential time on some text, and cannot be interrupted. But it keeps asking its
//! dialect, so this one reports to the meter.

use std::any::TypeId;

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect, Precedence, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};

use crate::wall::meter;

#[derive(Debug)]
pub(super) struct Metered(&'static dyn Dialect);

impl Metered {
    pub fn all() -> [Self; 3] {
        [Self(&PostgreSqlDialect {}), Self(&MySqlDialect {}), Self(&SQLiteDialect {})]
    }

    fn ask(&self) -> &dyn Dialect {
        meter::spend(1);
        self.0
    }
}

macro_rules! forward {
    ($($flag:ident)+) => { $(fn $flag(&self) -> bool { self.ask().$flag() })+ };
    ($argument:ty: $($test:ident)+) => { $(fn $test(&self, it: $argument) -> bool { self.0.$test(it) })+ };
}

/// Only what bears on queries is passed on.
impl Dialect for Metered {
    fn dialect(&self) -> TypeId {
        self.ask().dialect()
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        self.ask().parse_prefix(parser)
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        self.ask().parse_infix(parser, left, precedence)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        self.ask().get_next_precedence(parser)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        self.0.prec_value(precedence)
    }

    fn is_table_factor_alias(&self, explicit: bool, keyword: &Keyword, parser: &mut Parser) -> bool {
        self.ask().is_table_factor_alias(explicit, keyword, parser)
    }

    fn is_column_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        self.ask().is_column_alias(keyword, parser)
    }

    fn is_custom_type_typed_string(&self, first: Keyword, is_qualified: bool) -> bool {
        self.ask().is_custom_type_typed_string(first, is_qualified)
    }

    forward!(char: is_custom_operator_part is_delimited_identifier_start is_identifier_part is_identifier_start);
    forward!(Keyword: is_interval_qualifier is_reserved_for_identifier);
    forward! {
        allow_extract_custom allow_extract_single_quotes require_interval_qualifier
        requires_single_line_comment_whitespace supports_aliased_function_args supports_array_typedef_with_brackets
        supports_binary_kw_as_cast supports_bitwise_shift_operators supports_comma_separated_trim
        supports_comparison_in_between_low_bound supports_cross_join_constraint supports_cte_materialization
        supports_data_type_signed_suffix supports_dollar_placeholder supports_double_ampersand_operator
        supports_empty_projections supports_explain_with_utility_options supports_filter_during_aggregation
        supports_geometric_types supports_group_by_expr supports_group_by_with_modifier supports_hash_comment
        supports_in_empty_list supports_in_table_expression supports_indexed_by supports_interval_options
        supports_is_operator supports_limit_comma supports_match_against supports_named_fn_args_with_assignment_operator
        supports_named_fn_args_with_colon_operator supports_named_fn_args_with_expr_name supports_nested_comments
        supports_non_decimal_integer_literals supports_notnull_operator supports_numeric_literal_underscores
        supports_numeric_prefix supports_order_by_using_operator supports_parens_around_table_factor
        supports_select_modifiers supports_string_escape_constant supports_string_literal_backslash_escape
        supports_string_literal_concatenation supports_table_hints supports_table_partitions
        supports_tilde_like_match_operator supports_unicode_string_literal supports_xml_expressions
    }
}

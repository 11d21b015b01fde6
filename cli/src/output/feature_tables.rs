//! Tables with a row for each feature and a column for each component.

use anyhow::Result;
use wgpca::{Model, Scaling, nalgebra::DMatrix, plot::largest};

use super::{Grid, RowWriter, component_name, feature_names, significant};
use crate::input::Strings;

/// The same few features and components in each table.
pub struct FeatureTables<'a> {
    model: &'a Model,
    names: Vec<String>,
    components: Vec<usize>,
    coordinates: DMatrix<f64>,
    shown: Vec<usize>,
}

impl<'a> FeatureTables<'a> {
    /// For the `most` features that weigh the most in any of these `components`.
    pub fn new(model: &'a Model, components: Vec<usize>, most: usize) -> Self {
        let names = feature_names(model);
        let coordinates =
            if model.is_edited() { model.components().transpose() } else { model.feature_coordinates() };
        let strength = |feature: usize, component: usize| coordinates[(feature, component)].abs();
        // Each component in turn names its strongest feature that is not yet shown.
        let ranking = |&component: &usize| largest(most, names.len(), |feature| strength(feature, component));
        let (rankings, mut shown) = (Vec::from_iter(components.iter().map(ranking)), Vec::new());
        for &feature in
            (0..most).flat_map(|rank| rankings.iter().filter_map(move |ranking| ranking.get(rank)))
        {
            if shown.len() < most && !shown.contains(&feature) {
                shown.push(feature);
            }
        }
        shown.sort_by(|&a, &b| strength(b, 0).total_cmp(&strength(a, 0)));
        Self { model, names, components, coordinates, shown }
    }

    /// Correlations for standardized data, and loadings for any other.
    pub fn coordinates(&self) -> Grid {
        let title = match self.model.scaling() {
            _ if self.model.is_edited() => "Weights",
            Scaling::Standardize => "Correlations",
            _ => "Loadings",
        };
        let is_plain = (0.1..1e4).contains(&self.coordinates.column(0).amax());
        self.of(
            title,
            &self.coordinates,
            |value| if is_plain { format!("{value:.3}") } else { significant(value) },
        )
    }

    pub fn cos2(&self) -> Grid {
        self.of("cos²", &self.model.feature_cos2(), |share| format!("{share:.3}"))
    }

    pub fn contributions(&self) -> Grid {
        let decimals = (self.names.len().ilog10() as usize).max(2);
        self.of("Contributions", &self.model.feature_contributions(), |percent| {
            format!("{percent:.decimals$}%")
        })
    }

    /// From each variable's name, and its correlation with each component.
    pub fn supplementary<'n>(&self, variables: impl Iterator<Item = (&'n str, Vec<f64>)>) -> Grid {
        let line = |(name, values): (&str, Vec<f64>)| {
            self.line(name, |component| format!("{:.3}", values[component]))
        };
        Grid {
            rows: [self.line("Correlations", component_name)]
                .into_iter()
                .chain(variables.map(line))
                .collect(),
            omitted: None,
        }
    }

    fn of(&self, title: &str, table: &DMatrix<f64>, cell: impl Fn(f64) -> String) -> Grid {
        let line =
            |&feature: &usize| self.line(&self.names[feature], |component| cell(table[(feature, component)]));
        let weaker = self.names.len() - self.shown.len();
        Grid {
            rows: [self.line(title, component_name)].into_iter().chain(self.shown.iter().map(line)).collect(),
            omitted: (weaker > 0).then(|| format!("and {weaker} weaker")),
        }
    }

    fn line(&self, name: &str, cell: impl Fn(usize) -> String) -> Vec<String> {
        [name.into()].into_iter().chain(self.components.iter().copied().map(cell)).collect()
    }
}

/// All of [`FeatureTables::coordinates`], in the features' own order.
pub fn write_feature_table(model: &Model, writer: &mut RowWriter) -> Result<()> {
    const ROWS_AT_ONCE: usize = 4_096;
    writer.start(&["feature".into()], (0..model.n_components()).map(component_name).collect())?;
    let by_rows = model.feature_coordinates().transpose();
    let parts = by_rows.as_slice().chunks(ROWS_AT_ONCE * model.n_components());
    feature_names(model)
        .chunks(ROWS_AT_ONCE)
        .zip(parts)
        .try_for_each(|(names, values)| writer.write(&Strings::from_iter(names), values))
}

//! The registry: from a `type` in a pipeline file to a running node.

use super::learning::{Course, Supervised};
use super::node::decode;
use super::operator::Running;
use super::sink::Draining;
use super::source::Flowing;
use super::*;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use serde_json::Value;
use std::path::Path;

/// The operators that a pipeline may use. The default has all built-in ones.
#[derive(Clone)]
pub struct Registry {
    entries: Vec<Entry>,
}

/// Which trait an operator implements.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// [`Source`].
    Source,
    /// [`Operator`].
    #[default]
    Operator,
    /// [`Learner`].
    Learner,
    /// [`Sink`].
    Sink,
}

/// One registered operator. Most fields are the constants of its [`Config`].
#[derive(Clone)]
pub struct Entry {
    /// [`Config::NAME`].
    pub name: &'static str,
    /// [`Config::GROUP`].
    pub group: Group,
    /// [`Config::ACCEPTS`].
    pub accepts: &'static [Type],
    /// [`Config::EXAMPLE`].
    pub example: &'static str,
    /// Which trait it implements.
    pub role: Role,
    /// Whether it has anything for `learn = false` to freeze.
    pub learns: bool,
    /// Whether it is a source that implements [`Subscribe`].
    pub partitioned: bool,
    /// The JSON Schema of its own keys.
    pub schema: fn() -> Schema,
    /// Takes its own keys, once they have passed the schema.
    pub configure: fn(Value) -> Result<Box<dyn Configured>>,
}

/// An operator with its keys. The methods are called in the order in which they stand here.
pub trait Configured: Send {
    /// [`Config::references`] and [`Config::age`].
    fn needs(&self) -> Result<(Vec<Reference>, usize)>;

    /// Checks the inputs and declares the outputs.
    fn plan(&mut self, context: &Context) -> Result<Shape>;

    /// Learns which outputs anything reads.
    fn select(&mut self, _used: &[bool]) -> Result<()> {
        Ok(())
    }

    /// In place of [`Configured::build`], for a source that is [`Entry::partitioned`].
    fn subscribe(&self, _context: &Context, _checkpoints: &Path) -> Result<Box<dyn Subscription>> {
        Err(Error::new("it has no partitions"))
    }

    /// Makes the node, with stored `weights` if there are any.
    fn build(self: Box<Self>, context: &Context, shape: &Shape, weights: Option<&[u8]>) -> Result<Built>;
}

impl Registry {
    pub(crate) fn empty() -> Self {
        Self { entries: Vec::new() }
    }

    /// Adds a source. Like the other additions, it replaces an operator of the same name.
    pub fn source<S: Source>(self) -> Self {
        self.with::<S::Config>(Role::Source, false, |keys| Ok(Box::new(AsSource::<S>(parse(keys)?, None))))
    }

    /// Adds a source whose partitions are shared out among several processes.
    #[doc(hidden)]
    pub fn subscription<S: Subscribe>(self) -> Self {
        let mut all = self.with::<S>(Role::Source, false, |keys| Ok(Box::new(AsSubscription::<S>(parse(keys)?))));
        all.entries.last_mut().into_iter().for_each(|entry| entry.partitioned = true);
        all
    }

    /// Adds a transform.
    pub fn operator<O: Operator>(self) -> Self {
        self.with::<O::Config>(Role::Operator, O::LEARNS, |keys| Ok(Box::new(AsOperator::<O>(parse(keys)?))))
    }

    /// Adds a learner.
    pub fn learner<L: Learner>(self) -> Self {
        self.with::<L::Config>(Role::Learner, true, |keys| Ok(Box::new(AsLearner::<L>(parse(keys)?))))
    }

    /// Adds a sink.
    pub fn sink<S: Sink>(self) -> Self {
        self.with::<S::Config>(Role::Sink, false, |keys| Ok(Box::new(AsSink::<S>(parse(keys)?))))
    }

    fn with<C: Config>(
        mut self,
        role: Role,
        learns: bool,
        configure: fn(Value) -> Result<Box<dyn Configured>>,
    ) -> Self {
        let (name, group, accepts, example) = (C::NAME, C::GROUP, C::ACCEPTS, C::EXAMPLE);
        self.entries.retain(|entry| entry.name != name);
        self.entries.push(Entry {
            name,
            group,
            accepts,
            example,
            role,
            learns,
            partitioned: false,
            schema: Self::schema_of::<C>,
            configure,
        });
        self
    }

    /// A type's schema with nothing left to look up elsewhere.
    #[doc(hidden)]
    pub fn schema_of<T: schemars::JsonSchema>() -> Schema {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<T>()
    }

    /// In the order of registration.
    #[doc(hidden)]
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The operator of this name.
    #[doc(hidden)]
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}

fn parse<C: Config>(keys: Value) -> Result<C> {
    serde_json::from_value(keys).map_err(Error::new)
}

fn needs(config: &impl Config) -> Result<(Vec<Reference>, usize)> {
    Ok((config.references()?, config.age()))
}

struct AsSource<S: Source>(S::Config, Option<S>);

impl<S: Source> Configured for AsSource<S> {
    fn needs(&self) -> Result<(Vec<Reference>, usize)> {
        needs(&self.0)
    }

    fn plan(&mut self, context: &Context) -> Result<Shape> {
        let (source, shape) = S::open(&self.0, context)?;
        self.1 = Some(source);
        Ok(shape)
    }

    fn select(&mut self, used: &[bool]) -> Result<()> {
        self.1.as_mut().map_or(Ok(()), |source| source.select(used))
    }

    fn build(self: Box<Self>, context: &Context, shape: &Shape, _: Option<&[u8]>) -> Result<Built> {
        let mut source = self.1.ok_or_else(|| Error::new("the source was not planned"))?;
        source.start(context)?;
        Ok(Built::Feed(Box::new(Flowing { source, fields: shape.outputs.clone(), used: context.used.clone() })))
    }
}

struct AsSubscription<S>(S);

impl<S: Subscribe> Configured for AsSubscription<S> {
    fn needs(&self) -> Result<(Vec<Reference>, usize)> {
        needs(&self.0)
    }

    fn plan(&mut self, context: &Context) -> Result<Shape> {
        self.0.plan(context).map(|shape| Shape { live: true, ..shape })
    }

    fn subscribe(&self, context: &Context, checkpoints: &Path) -> Result<Box<dyn Subscription>> {
        self.0.open(context, checkpoints)
    }

    fn build(self: Box<Self>, _: &Context, _: &Shape, _: Option<&[u8]>) -> Result<Built> {
        Err(Error::new("each of its partitions has a state of its own, so this pipeline can only be run as a whole"))
    }
}

struct AsOperator<O: Operator>(O::Config);

impl<O: Operator> Configured for AsOperator<O> {
    fn needs(&self) -> Result<(Vec<Reference>, usize)> {
        needs(&self.0)
    }

    fn plan(&mut self, context: &Context) -> Result<Shape> {
        let mut shape = O::plan(&self.0, context)?;
        if shape.new_stream && context.per_key() && !shape.ignores_keys {
            shape.outputs.push(Field { listing: Listing::Extra, ..Field::new("key", Type::Symbol) });
        }
        Ok(shape)
    }

    fn build(self: Box<Self>, context: &Context, shape: &Shape, weights: Option<&[u8]>) -> Result<Built> {
        let operator = weights.map_or_else(|| O::build(&self.0, context), decode)?;
        Ok(Built::Node(Box::new(Running::<O>::new(operator, context, shape))))
    }
}

struct AsLearner<L: Learner>(L::Config);

impl<L: Learner> Configured for AsLearner<L> {
    fn needs(&self) -> Result<(Vec<Reference>, usize)> {
        needs(&self.0)
    }

    fn plan(&mut self, context: &Context) -> Result<Shape> {
        let (layout, models) = Course::<L>::layout(context);
        let (shape, models) = (L::plan(&self.0, &layout)?, models as f64);
        let rows = context.protocol.longest_wait() + context.protocol.longest_wait().min(1);
        let waiting = (rows * (4 * layout.values() + 400) + rows.min(1) * 500) as f64;
        Shape::check_memory(waiting, if context.protocol.delay > 0 { "delay" } else { "horizon" })?;
        let (cost, memory_for_a_key) = (models * shape.cost, 300.0 + waiting + models * shape.memory_for_a_key);
        Ok(Shape { outputs: context.protocol.outputs(&context.targets), cost, memory_for_a_key, ..shape })
    }

    fn build(self: Box<Self>, context: &Context, _: &Shape, weights: Option<&[u8]>) -> Result<Built> {
        let layout = Course::<L>::layout(context).0;
        let learner = weights.map_or_else(|| L::build(&self.0, &layout, context.seed), decode)?;
        Ok(Built::Node(Box::new(Supervised::<L>::new(learner, context))))
    }
}

struct AsSink<S: Sink>(S::Config);

impl<S: Sink> Configured for AsSink<S> {
    fn needs(&self) -> Result<(Vec<Reference>, usize)> {
        needs(&self.0)
    }

    fn plan(&mut self, context: &Context) -> Result<Shape> {
        S::plan(&self.0, context)
    }

    fn build(self: Box<Self>, context: &Context, _: &Shape, _: Option<&[u8]>) -> Result<Built> {
        Ok(Built::Node(Box::new(Draining { sink: S::open(&self.0, context)? })))
    }
}
